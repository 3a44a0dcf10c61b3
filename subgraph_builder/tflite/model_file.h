#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "keel/keel.h"
#include "subgraph_builder/graph/graph.h"

namespace keel::tflite {
struct Model;
struct Operator;
struct Tensor;
}  // namespace keel::tflite

namespace keel::core {

// An entry of the file's table of operator codes.
struct OperatorCode {
  Op op;  // Op::REMOVED for a builtin that is newer than Keel.
  int32_t version;
  std::string name;
};

struct Signature {
  const char* key;
  int32_t subgraph;
  std::vector<keel_port> inputs;
  std::vector<keel_port> outputs;
};

struct MetadataEntry {
  const char* name;
  std::span<const std::byte> content;
};

// A .tflite whose structure has been verified, read in place. Every index that its tables hold is
// in range. It borrows the bytes, which must be aligned to 4.
class ModelFile {
 public:
  explicit ModelFile(std::span<const std::byte> bytes);

  std::span<const std::byte> bytes() const { return bytes_; }
  const char* description() const;
  std::span<const Signature> signatures() const { return signatures_; }
  std::span<const MetadataEntry> metadata() const { return metadata_; }
  std::span<const OperatorCode> operator_codes() const { return codes_; }

  size_t subgraph_count() const { return first_origin_.size() - 1; }
  size_t operator_count(size_t subgraph) const {
    return first_origin_[subgraph + 1] - first_origin_[subgraph];
  }
  size_t tensor_count(size_t subgraph) const {
    return first_tensor_[subgraph + 1] - first_tensor_[subgraph];
  }
  keel_subgraph_info subgraph_info(size_t subgraph) const;

  // Between positions in the whole file and in a subgraph.
  Origin origin(keel_id id) const { return Origin{first_origin_[id.subgraph] + id.index}; }
  FileTensor file_tensor(keel_id id) const {
    return FileTensor{first_tensor_[id.subgraph] + id.index};
  }
  keel_id id_of(Origin origin) const;
  keel_id id_of(FileTensor tensor) const;  // {-1, -1} for FileTensor::kNone.

  const tflite::Operator& operator_table(keel_id id) const;
  const tflite::Tensor& tensor_table(keel_id id) const;
  size_t code_index(keel_id op) const;
  keel_operator_info operator_info(keel_id id) const;  // Without `is_available`.
  const char* tensor_name(keel_id id) const;
  const int32_t* shape_signature(keel_id id) const;
  bool is_sparse(keel_id id) const;
  bool is_variable(keel_id id) const;

  // A buffer's bytes, inside or after the flatbuffer.
  std::span<const std::byte> buffer(size_t index) const;
  // Throws if the range is not within the file.
  std::span<const std::byte> range(uint64_t offset, uint64_t size) const;

  // For messages: "operator 12 (RESHAPE, output 'logits')", "tensor 3 ('logits')".
  std::string describe_operator(keel_id id) const;
  std::string describe_tensor(keel_id id) const;
  // Throws `error` again, with the node's operator named before its message.
  [[noreturn]] void blame(const Node& node, const Error& error) const;

 private:
  void read_operator_codes();
  void index_subgraphs();
  void validate_subgraph(int32_t subgraph) const;
  void read_signatures();
  void read_metadata();

  std::span<const std::byte> bytes_;
  const tflite::Model* root_;
  std::vector<OperatorCode> codes_;
  std::vector<uint32_t> first_origin_;
  std::vector<uint32_t> first_tensor_;
  std::vector<Signature> signatures_;
  std::vector<MetadataEntry> metadata_;
};

}  // namespace keel::core
