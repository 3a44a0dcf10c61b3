#include <algorithm>
#include <filesystem>

#include "keel/keel.hpp"
#include "src/api/handles.h"
#include "src/runtime/precision/precision.h"
#include "src/tuning/precision_record.h"
#include "tests/fuzz/driver/target.h"
#include "tests/fuzz/library/targets.h"

namespace keel::fuzz {
namespace {

bool are_same(const core::LayerPrecisions::value_type& first,
              const core::LayerPrecisions::value_type& second) {
  const core::ChannelBalance none;
  const auto& a = first.second.balance != nullptr ? *first.second.balance : none;
  const auto& b = second.second.balance != nullptr ? *second.second.balance : none;
  return first.first == second.first && first.second.precision == second.second.precision &&
         a.offsets == b.offsets && a.factors == b.factors;
}

}  // namespace

void read_precision_record(std::string_view bytes) {
  // No input may meet the weights that an earlier one has cached.
  const std::string folder = scratch_folder() + "/precision";
  std::filesystem::remove_all(folder);
  std::filesystem::create_directory(folder);
  const Model model(KEEL_SAMPLE_LAYERS, {.cache_dir = folder.c_str()});
  const core::Model& opened = *model.get()->model;
  const std::string path = write_bytes(core::precision_record_path(opened, 0).value_or(""), bytes);
  const auto layers = core::read_precision_record(path, opened.description());
  if (layers == nullptr) throw Error(KEEL_IO_ERROR, "the record is damaged");

  core::write_precision_record(path, opened.description(), *layers);
  const auto again = core::read_precision_record(path, opened.description());
  expect(again != nullptr && std::ranges::equal(*layers, *again, are_same),
         "a choice that is written and read again is the same");
  Runner runner(model, {.threads = 1, .precision = KEEL_PRECISION_TUNED});
  std::ranges::fill(runner.input_buffer<float>(0), 1.0F);
  expect(accepts([&] { runner.run(); }), "any choice can be run");
}

}  // namespace keel::fuzz
