#include "src/jit/function_finder.h"

#include <algorithm>
#include <set>

#include "subgraph_builder/ops/definition.h"

namespace keel::core {
namespace {

constexpr size_t kMostNodes = 16;

}  // namespace

// Takes readers in order for as long as they need nothing else. Whenever the latest one's result is
// all that anything outside reads, those so far are a function.
std::vector<uint32_t> FunctionFinder::follow(ValueId argument) const {
  std::vector<ValueId> known;
  std::set<uint32_t> waiting;
  std::vector<uint32_t> taken;
  size_t complete = 0;
  for (ValueId latest = argument; taken.size() < kMostNodes && !uses_.is_output(latest) &&
                                  uses_.consumers(latest).size() <= kMostNodes;) {
    known.push_back(latest);
    waiting.insert(uses_.consumers(latest).begin(), uses_.consumers(latest).end());
    if (waiting.empty()) break;
    const Node& node = graph_.nodes[*waiting.begin()];
    const auto is_at_hand = [&](ValueId id) {
      return std::ranges::count(known, id) != 0 ||
             (id != ValueId::kNone && is_scalar_constant(graph_[id]));
    };
    if (node.op == Op::REMOVED || !std::ranges::all_of(node.inputs, is_at_hand) ||
        region_weight({graph_, node}) == 0 || is_quantized_arithmetic({graph_, node})) {
      break;
    }
    taken.push_back(waiting.extract(waiting.begin()).value());
    latest = node.outputs[0];
    if (waiting.empty() && graph_[latest].type == DType::kFloat32) complete = taken.size();
  }
  taken.resize(complete);
  return taken;
}

std::optional<FunctionFinder::Function> FunctionFinder::find(ValueId argument) {
  std::vector<uint32_t> nodes = follow(argument);
  if (nodes.empty()) return std::nullopt;
  // A region that goes on with other operands is better left whole.
  const uint32_t next = uses_.sole_consumer(graph_.nodes[nodes.back()].outputs[0]);
  if (next != UseDef::kNoNode && graph_.nodes[next].op != Op::REMOVED &&
      region_weight({graph_, graph_.nodes[next]}) != 0) {
    return std::nullopt;
  }
  if (!builder_) builder_.emplace(graph_);
  for (const uint32_t node : nodes) builder_->add(graph_.nodes[node], node == nodes.back());
  const Node region = builder_->finish();
  const RegionAttributes& details = *find_fused<RegionAttributes>(region);
  if (details.program->has_limited_range || region.inputs.size() != 1) return std::nullopt;
  return Function{std::move(nodes), details};
}

}  // namespace keel::core
