// A field, enumerator or union member that is not in schema.fbs may change what a model means.
// These throw KEEL_UNSUPPORTED for one that is set, and name it. docs/internals/file-formats.md has
// the known ones.
#pragma once

namespace keel::tflite {
struct ExternalBuffer;
struct Model;
struct Operator;
struct SignatureDef;
struct SubGraph;
struct Tensor;
}  // namespace keel::tflite

namespace keel::core {

// These leave out the tables in their lists, which only some signatures need.
void check_fields(const tflite::Model& model);
void check_fields(const tflite::SubGraph& subgraph);

void check_fields(const tflite::SignatureDef& signature);
void check_fields(const tflite::ExternalBuffer& buffer);
// These include the tensor's buffer, and the operator's code.
void check_fields(const tflite::Model& model, const tflite::Tensor& tensor);
void check_fields(const tflite::Model& model, const tflite::Operator& op);

}  // namespace keel::core
