#include "src/generate/embedder.h"

#include <cstring>

namespace keel::core {
namespace {

keel_runner_options with_signature_for_one_token(const Model& model, keel_runner_options options) {
  for (const Signature& signature : model.description().signatures()) {
    if (signature.inputs.size() != 1 || signature.outputs.size() != 1) continue;
    const Graph& graph = model.program().subgraphs[signature.subgraph].graph;
    const Value& input = graph.values[signature.inputs[0].tensor];
    if (input.type != DType::kInt32 || input.elements() != 1) continue;
    options.signature = signature.key;
    return options;
  }
  fail(KEEL_UNSUPPORTED, "the embedder has no signature from one int32 token to its embedding");
}

}  // namespace

Embedder::Embedder(const std::shared_ptr<const Model>& model, const Runner::Shared& shared,
                   const keel_runner_options& options)
    : runner_(model, shared, with_signature_for_one_token(*model, options)) {}

void Embedder::embed(int32_t token, const Value& target, std::span<std::byte> row) {
  const std::span<std::byte> input = runner_.input_buffer(0);
  require(input.size() == sizeof(token), "the embedder's signature and subgraph disagree");
  std::memcpy(input.data(), &token, sizeof(token));
  runner_.run({});
  const keel_tensor embedding = runner_.output(0);
  if (static_cast<DType>(embedding.type) != target.type || embedding.bytes != row.size()) {
    fail(KEEL_UNSUPPORTED, "the embedder gives ", runner_.ports().value(Ports::Side::kOutput, 0),
         " for a token, which does not fit the model's input of ", target);
  }
  std::memcpy(row.data(), embedding.data, row.size());
}

}  // namespace keel::core
