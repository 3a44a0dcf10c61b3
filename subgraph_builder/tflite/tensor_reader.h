#pragma once

#include <optional>

#include "subgraph_builder/graph/graph.h"
#include "subgraph_builder/tflite/external_buffers.h"
#include "subgraph_builder/tflite/model_file.h"
#include "subgraph_builder/tflite/read_budget.h"

namespace keel::core {

// Reads and validates tensors. Constants stay in the file unless they are misaligned.
class TensorReader {
 public:
  TensorReader(const ModelFile& file, const ExternalBuffers& external)
      : file_(file), external_(external), budget_(external.total_bytes()) {}

  // A sparse constant comes without contents. So does a tensor that is read as another `type`
  // than it declares.
  Value read(keel_id id, std::optional<DType> type = {}) const;
  // The stored elements of a sparse constant, as a flat array.
  Value read_sparse_elements(keel_id id) const;

 private:
  Value read_without_quantization(keel_id id) const;
  StoredContents contents_of(const tflite::Tensor& table) const;
  void attach(Value& value, const StoredContents& place) const;
  std::shared_ptr<const Quantization> read_quantization(keel_id id, const Value& value) const;
  Value read_block_parameter(keel_id id, TypeSet types, const char* what) const;
  bool has_zero_points(keel_id id, const Value& scales) const;
  Quantization read_blockwise(keel_id id, const Value& value) const;

  const ModelFile& file_;
  const ExternalBuffers& external_;
  mutable ReadBudget budget_;  // For contents that are scanned or copied.
};

}  // namespace keel::core
