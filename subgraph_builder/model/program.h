#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "subgraph_builder/graph/graph.h"
#include "subgraph_builder/model/constant_source.h"
#include "subgraph_builder/model/description.h"

namespace keel::core {

class Container;
struct Section;

// A kind of operator that nothing implements.
struct MissingOperator {
  std::string explanation;  // Its name, and what the user can do.
  int32_t first_use;        // An operator of the subgraph.
};

// A subgraph as a Graph, with shapes as the model declares them. Value i is the model's tensor i;
// the values after those come from composites, which are expanded, and from tensors written twice.
// Variable tensors have become READ_VARIABLE and ASSIGN_VARIABLE nodes.
struct SourceGraph {
  Graph graph;
  std::vector<int32_t> subgraphs;         // This one and those expanded into it.
  std::vector<int32_t> callees;           // Those that its own operators call.
  std::vector<int32_t> variable_tensors;  // The handles of its own.
  // Why it cannot run, and nor can any that reaches it.
  std::vector<MissingOperator> missing;
  std::optional<Error> refusal;

  bool is_available() const { return missing.empty() && !refusal; }
};

// What a model computes, in Keel's own terms.
struct Program {
  std::vector<SourceGraph> subgraphs;
  // By handle: what a variable holds at first. One without data holds real zeros. A resource
  // variable holds nothing.
  std::vector<std::optional<Value>> variables;
  std::vector<Origin> unavailable_operators;  // Ascending.

  // `entry` and all that it can call, ascending. The cost does not depend on the other subgraphs.
  std::vector<int32_t> reach_of(int32_t entry) const;
  // Throws unless all of these subgraphs are available. The error lists all missing operators.
  void require_available(std::span<const int32_t> needed) const;
};

// All that the runtime needs of a model, from whichever reader.
struct LoadedModel {
  // The file that was opened, and the model's section of it. A plain .tflite has no section.
  std::shared_ptr<const Container> container;
  const Section* section = nullptr;
  ConstantSources sources;
  // The source that the graphs were read from. Only a model that has one can use a cache folder.
  const ConstantSource* file = nullptr;
  std::unique_ptr<const ModelDescription> description;
  Program program;
};

}  // namespace keel::core
