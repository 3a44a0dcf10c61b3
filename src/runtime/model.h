#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/platform/fork.h"
#include "keel/keel.h"
#include "subgraph_builder/model/program.h"
#include "weights/weight_cache.h"

namespace keel::core {

// A model's bytes, its graphs, and the weights derived from them. Thread-safe.
class Model {
 public:
  Model(LoadedModel loaded, const keel_model_options& options);

  const ModelDescription& description() const { return *loaded_.description; }
  const Program& program() const { return loaded_.program; }
  const ConstantSources& sources() const { return loaded_.sources; }
  // As LoadedModel has them.
  const std::shared_ptr<const Container>& container() const { return loaded_.container; }
  const Section* section() const { return loaded_.section; }
  // Empty for a model that was read from no file.
  std::span<const std::byte> file_bytes() const;
  WeightCache& weights() const { return weights_; }
  const std::optional<std::string>& cache_folder() const { return cache_folder_; }
  // The same, for tuning, which fails without one.
  const std::string& create_tuning_folder() const;

  // Says that a constant has been packed or folded, so that the file's pages for it can go.
  void release_pages(const Value& constant) const;

  // Whether its file is known to have been written to since it was opened.
  bool was_file_modified() const { return sources().was_any_file_modified(); }

  // These throw for what does not exist.
  void require_subgraph(int64_t subgraph) const;
  keel_tensor_info tensor_info(keel_id id) const;
  keel_operator_info operator_info(keel_id id) const;
  keel_id find_tensor(std::string_view name, int32_t preferred_subgraph) const;

 private:
  // A float and a zero point for each block, as keel_tensor_info has them. Made only on request.
  struct ListedBlocks {
    std::vector<float> scales;
    std::vector<int32_t> zero_points;
  };

  const ListedBlocks& list_blocks(const Quantization& blocks) const;

  LoadedModel loaded_;
  mutable WeightCache weights_;
  std::optional<std::string> cache_folder_;
  mutable platform::ForkSafeMutex listed_blocks_mutex_;
  mutable std::unordered_map<const Quantization*, ListedBlocks> listed_blocks_;
};

}  // namespace keel::core
