#include "src/runtime/model.h"

#include <algorithm>
#include <mutex>

#include "src/runtime/packing_environment.h"
#include "subgraph_builder/container/container.h"
#include "subgraph_builder/model/weight_uses.h"
#include "weights/cache_folder.h"
#include "weights/disk_cache.h"

namespace keel::core {

Model::Model(LoadedModel loaded, const keel_model_options& options) : loaded_(std::move(loaded)) {
  note_weight_uses(loaded_.program);
  // Reading has touched all tables and block scales, of which few are needed again.
  constexpr size_t kSmallestWorthFaultsAgain = size_t{16} << 20;
  if (file_bytes().size() >= kSmallestWorthFaultsAgain) sources().release_pages(file_bytes());
  if (options.cache_dir == nullptr || loaded_.file == nullptr) return;
  if (*options.cache_dir != '\0') cache_folder_ = options.cache_dir;
  if (const std::optional<Digest> environment = packing_environment()) {
    // The cache tells a file by its contents. The model's place in it, and other files, count too.
    const Section* section = loaded_.section;
    const auto whole = section != nullptr ? loaded_.container->bytes() : file_bytes();
    const Digest context =
        section != nullptr ? environment->with(section->bytes.data() - whole.data()) : *environment;
    weights_.attach(DiskCache::open(
        {options.cache_dir, options.cache_budget_bytes, sources().extend_identity(context, whole)},
        whole, loaded_.file->mapping()));
  }
}

std::span<const std::byte> Model::file_bytes() const {
  return loaded_.file != nullptr ? loaded_.file->bytes() : std::span<const std::byte>();
}

const std::string& Model::create_tuning_folder() const {
  if (!cache_folder_)
    fail(KEEL_INVALID_ARGUMENT, "tuning needs a cache folder to keep its records in");
  CacheFolder(*cache_folder_).create();
  return *cache_folder_;
}

void Model::release_pages(const Value& constant) const {
  constexpr size_t kSmallestWorthACall = size_t{16} << 10;
  if (constant.bytes() >= kSmallestWorthACall) {
    sources().release_pages({constant.data, constant.bytes()});
    if (constant.is_blockwise()) sources().release_pages(constant.quantization->scales.stored());
  }
}

void Model::require_subgraph(int64_t subgraph) const {
  require_argument(subgraph >= 0 && static_cast<size_t>(subgraph) < description().subgraph_count(),
                   "there is no subgraph ", subgraph, "; the model has ",
                   description().subgraph_count());
}

const Model::ListedBlocks& Model::list_blocks(const Quantization& blocks) const {
  const std::scoped_lock lock(listed_blocks_mutex_);
  if (const auto found = listed_blocks_.find(&blocks); found != listed_blocks_.end()) {
    return found->second;
  }
  ListedBlocks listed{{blocks.scales.begin(), blocks.scales.end()}, blocks.zero_points};
  listed.zero_points.resize(listed.scales.size(), blocks.zero_points[0]);
  return listed_blocks_.emplace(&blocks, std::move(listed)).first->second;
}

keel_tensor_info Model::tensor_info(keel_id id) const {
  require_subgraph(id.subgraph);
  const size_t count = description().tensor_count(id.subgraph);
  require_argument(id.index >= 0 && static_cast<size_t>(id.index) < count, "there is no tensor ",
                   id.index, "; subgraph ", id.subgraph, " has ", count);
  const Value& value = program().subgraphs[id.subgraph].graph.values[id.index];
  keel_tensor_info info{.id = id,
                        .name = description().tensor_name(id),
                        .type = static_cast<keel_type>(value.type),
                        .rank = value.rank(),
                        .shape = value.shape.data(),
                        .shape_signature = description().shape_signature(id),
                        .is_constant = value.is_constant() || description().is_sparse(id),
                        .is_variable = description().is_variable(id)};
  if (const Quantization* q = value.quantization.get(); q != nullptr && !q->grid) {
    info.scale_count = q->scales.size();
    if (value.is_blockwise()) {
      const ListedBlocks& listed = list_blocks(*q);
      info.scales = listed.scales.data();
      info.zero_points = listed.zero_points.data();
    } else {
      info.scales = reinterpret_cast<const float*>(q->scales.stored().data());
      info.zero_points = q->zero_points.data();
    }
    info.quantized_axis = static_cast<int32_t>(q->axis);
    info.block_size = q->block_size;
  }
  return info;
}

keel_operator_info Model::operator_info(keel_id id) const {
  require_subgraph(id.subgraph);
  const size_t count = description().operator_count(id.subgraph);
  require_argument(id.index >= 0 && static_cast<size_t>(id.index) < count, "there is no operator ",
                   id.index, "; subgraph ", id.subgraph, " has ", count);
  keel_operator_info info = description().operator_info(id);
  info.is_available =
      !std::ranges::binary_search(program().unavailable_operators, description().origin(id));
  return info;
}

keel_id Model::find_tensor(std::string_view name, int32_t preferred_subgraph) const {
  require_subgraph(preferred_subgraph);
  std::vector<keel_id> matches;
  const auto search = [&](int32_t subgraph) {
    for (keel_id id{subgraph, 0};
         static_cast<size_t>(id.index) < description().tensor_count(subgraph); ++id.index) {
      if (name == description().tensor_name(id)) matches.push_back(id);
    }
  };
  search(preferred_subgraph);
  if (matches.empty()) {
    for (size_t i = 0; i < description().subgraph_count(); ++i) search(static_cast<int32_t>(i));
  }
  require_argument(!matches.empty(), "the model has no tensor named ", Quoted{name});
  if (matches.size() > 1) {
    fail(KEEL_INVALID_ARGUMENT, "the name is ambiguous: it fits ",
         description().describe_tensor(matches[0]), " and ",
         description().describe_tensor(matches[1]), "; give an index instead");
  }
  return matches[0];
}

}  // namespace keel::core
