#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "keel/keel.h"
#include "subgraph_builder/graph/graph.h"
#include "subgraph_builder/tflite/model_file.h"

namespace keel::core {

// A subgraph as a Graph, with shapes as the file declares them. Value i is the file's tensor i; the
// values after those come from composites, which are expanded, and from tensors written twice.
// Variable tensors have become READ_VARIABLE and ASSIGN_VARIABLE nodes.
struct SourceGraph {
  Graph graph;
  std::vector<int32_t> subgraphs;  // This one and those expanded into it.
};

// A whole file in Keel's own terms.
struct Program {
  std::vector<SourceGraph> subgraphs;
  // By handle: what a variable holds at first. One without data holds real zeros. A resource
  // variable holds nothing.
  std::vector<std::optional<Value>> variables;
  std::vector<bool> available_codes;  // By index in the file's table of operator codes.
  // Empty, or the error that lists the unavailable operators. The graphs then have no nodes.
  std::string unavailable;
};

struct ReadOptions {
  std::span<const keel_custom_operator> custom_operators;
  bool is_padded = false;  // kTailPadding readable bytes follow the file.
};

Program read_program(const ModelFile& file, const ReadOptions& options);

}  // namespace keel::core
