#include <array>
#include <cstring>
#include <numeric>
#include <utility>

#include "base/digest.h"
#include "keel/container.hpp"
#include "keel/generate.hpp"
#include "tests/fuzz/driver/target.h"
#include "tests/fuzz/library/targets.h"

namespace keel::fuzz {
namespace {

// The bounds count work and not time, so that an input always does the same.
constexpr size_t kMemoryLimit = size_t{2} << 20;
constexpr int64_t kMostTensorElements = 1 << 14;
constexpr int kMostPolls = 500;

void expect_within(keel_string part, std::string_view file) {
  expect(part.size == 0 || (part.data >= file.data() && part.size <= file.size() &&
                            part.data + part.size <= file.data() + file.size()),
         "sections and their text lie within the file");
}

// The generator's own memory follows the declared shapes, which no runner's limit covers.
bool has_small_tensors(const Model& model) {
  for (keel_id id{}; std::cmp_less(id.subgraph, model.info().subgraph_count); ++id.subgraph) {
    const size_t count = model.subgraph(id.subgraph).tensor_count;
    for (id.index = 0; std::cmp_less(id.index, count); ++id.index) {
      const keel_tensor_info tensor = model.tensor(id);
      const auto elements =
          std::accumulate(tensor.shape, tensor.shape + tensor.rank, int64_t{1}, std::multiplies());
      if (elements > kMostTensorElements) return false;
    }
  }
  return true;
}

void converse(const Model& model) {
  Generator generator(model, {.threads = 1, .memory_limit = kMemoryLimit});
  generator.append(std::array<int32_t, 4>{1, 2, 3, 0});
  int polls = 0;
  generator.generate(
      {.max_tokens = 2, .temperature = 1, .top_p = 0.5},
      {.should_cancel = [](void* count) { return ++*static_cast<int*>(count) > kMostPolls; },
       .user_data = &polls});
  generator.restore(generator.save());
}

}  // namespace

void open_container(std::string_view bytes) {
  const Model model = Model::from_buffer(std::as_bytes(std::span(bytes)));
  for (const keel_section_info& section : sections(model)) expect_within(section.content, bytes);
  const keel_language_info language = language_info(model);
  expect_within(language.chat_template, bytes);
  expect_within(language.user_turn.suffix, bytes);
  for (size_t i = 0; i < language.stop_count; ++i) expect_within(language.stops[i].text, bytes);
  if (has_small_tensors(model)) accepts([&] { converse(model); });
}

void restore_conversation(std::string_view bytes) {
  static Generator generator(Model(KEEL_SAMPLE_DECODER), {.threads = 1});
  // No fuzzer guesses a checksum, so it is put right.
  std::string saved(bytes);
  if (saved.size() >= sizeof(core::Digest)) {
    const size_t covered = saved.size() - sizeof(core::Digest);
    const core::Digest checksum = core::Digest{}.with_bytes(saved.data(), covered);
    std::memcpy(&saved[covered], &checksum, sizeof(checksum));
  }
  generator.restore(saved);
  const keel_generator_info info = generator.info();
  expect(info.cached_count <= info.token_count && info.token_count <= info.capacity,
         "a restored conversation fits the cache");
  expect(generator.save().size() == saved.size(), "all of it is restored");
  accepts([&] { generator.generate({.max_tokens = 1}); });
}

}  // namespace keel::fuzz
