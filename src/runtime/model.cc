#include "src/runtime/model.h"

#include <algorithm>

#include "src/runtime/packing_environment.h"
#include "weights/disk_cache.h"

namespace keel::core {
namespace {

Buffer copy_if_misaligned(std::span<const std::byte> bytes) {
  if (reinterpret_cast<uintptr_t>(bytes.data()) % 4 == 0) return {};
  Buffer copy(bytes.size());
  std::ranges::copy(bytes, copy.data());
  return copy;
}

}  // namespace

Model::Model(std::unique_ptr<MappedFile> mapping, const keel_model_options& options)
    : Model(std::move(mapping), mapping->bytes(), options) {}

Model::Model(std::span<const std::byte> borrowed, const keel_model_options& options)
    : Model(nullptr, borrowed, options) {}

Model::Model(std::unique_ptr<MappedFile>&& mapping, std::span<const std::byte> bytes,
             const keel_model_options& options)
    : mapping_(std::move(mapping)),
      aligned_copy_(copy_if_misaligned(bytes)),
      file_(aligned_copy_.data() != nullptr ? std::span(aligned_copy_.data(), bytes.size())
                                            : bytes),
      program_(read_program(
          file_, {.custom_operators = {options.custom_operators, options.custom_operator_count},
                  .is_padded = mapping_ != nullptr})) {
  if (!program_.unavailable.empty() && !options.allow_unavailable_operators) {
    fail(KEEL_UNSUPPORTED, program_.unavailable);
  }
  if (options.cache_dir == nullptr) return;
  if (*options.cache_dir != '\0') cache_folder_ = options.cache_dir;
  if (const std::optional<Digest> environment = packing_environment()) {
    weights_.attach(DiskCache::open({options.cache_dir, options.cache_budget_bytes, *environment},
                                    file_.bytes(), mapping_.get()));
  }
}

void Model::release_pages(const Value& constant) const {
  constexpr size_t kSmallestWorthACall = size_t{16} << 10;
  if (mapping_ != nullptr && constant.bytes() >= kSmallestWorthACall) {
    mapping_->release_pages({constant.data, constant.bytes()});
  }
}

void Model::require_subgraph(int64_t subgraph) const {
  require_argument(subgraph >= 0 && static_cast<size_t>(subgraph) < file_.subgraph_count(),
                   "there is no subgraph ", subgraph, "; the model has ", file_.subgraph_count());
}

keel_tensor_info Model::tensor_info(keel_id id) const {
  require_subgraph(id.subgraph);
  const size_t count = file_.tensor_count(id.subgraph);
  require_argument(id.index >= 0 && static_cast<size_t>(id.index) < count, "there is no tensor ",
                   id.index, "; subgraph ", id.subgraph, " has ", count);
  const Value& value = program_.subgraphs[id.subgraph].graph.values[id.index];
  keel_tensor_info info{.id = id,
                        .name = file_.tensor_name(id),
                        .type = static_cast<keel_type>(value.type),
                        .rank = value.rank(),
                        .shape = value.shape.data(),
                        .shape_signature = file_.shape_signature(id),
                        .is_constant = value.is_constant() || file_.is_sparse(id),
                        .is_variable = file_.is_variable(id)};
  if (const Quantization* q = value.quantization.get()) {
    info.scale_count = q->scales.size();
    info.scales = q->scales.data();
    info.zero_points = q->zero_points.data();
    info.quantized_axis = static_cast<int32_t>(q->axis);
    info.block_size = q->block_size;
  }
  return info;
}

keel_operator_info Model::operator_info(keel_id id) const {
  require_subgraph(id.subgraph);
  const size_t count = file_.operator_count(id.subgraph);
  require_argument(id.index >= 0 && static_cast<size_t>(id.index) < count, "there is no operator ",
                   id.index, "; subgraph ", id.subgraph, " has ", count);
  keel_operator_info info = file_.operator_info(id);
  info.is_available = program_.available_codes[file_.code_index(id)];
  return info;
}

keel_id Model::find_tensor(std::string_view name, int32_t preferred_subgraph) const {
  require_subgraph(preferred_subgraph);
  std::vector<keel_id> matches;
  const auto search = [&](int32_t subgraph) {
    for (keel_id id{subgraph, 0}; static_cast<size_t>(id.index) < file_.tensor_count(subgraph);
         ++id.index) {
      if (name == file_.tensor_name(id)) matches.push_back(id);
    }
  };
  search(preferred_subgraph);
  if (matches.empty()) {
    for (size_t i = 0; i < file_.subgraph_count(); ++i) search(static_cast<int32_t>(i));
  }
  require_argument(!matches.empty(), "the model has no tensor named ", Quoted{name});
  if (matches.size() > 1) {
    fail(KEEL_INVALID_ARGUMENT, "the name is ambiguous: it fits ",
         file_.describe_tensor(matches[0]), " and ", file_.describe_tensor(matches[1]),
         "; give an index instead");
  }
  return matches[0];
}

}  // namespace keel::core
