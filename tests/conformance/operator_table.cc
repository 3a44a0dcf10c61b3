// Prints docs/operators.md from the registries of operators and kernels.
#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "src/jit/region_builder.h"
#include "src/planner/kernel_families.h"
#include "subgraph_builder/ops/registry.h"
#include "subgraph_builder/xnnpack/support.h"

namespace keel::core {
namespace {

constexpr const char* kIntroduction = R"(# Operators

This page is generated: `build/bin/keel_operator_table > docs/operators.md`.

- **Version** is the newest that Keel takes. It takes all older ones too.
- **Types** are those of the operator's main input. Integers may be quantized.
  [Limits and numerics](limits.md#quantized-operators) has the types of weights.
- **Backends** are those that have a kernel for some forms of the operator. The
  [placement policy](internals/architecture.md#who-runs-an-operator) chooses among them, and
  `keel inspect MODEL` shows each choice.

| Backend | What it is |
|---|---|
| `jit` | Keel's [generated code](internals/kernels.md#fused-elementwise-operators), which runs neighbouring elementwise operators as one loop |
| `tuned` | Keel's kernels that compete with XNNPACK's |
| `xnnpack` | XNNPACK's kernels |
| `simd` | Keel's vector kernels for what XNNPACK does not take |
| `reference` | The plain kernel, which takes every form |
| `runtime` | Control flow, state, and shapes that are found only by running |
| `alias` | It is read as the equivalent builtin operator |
| `inlined` | It is replaced by its subgraph when the model is read |

A signature that needs any other operator is [refused](limits.md#what-is-refused), with a list of all that
are missing. Callers can register custom operators of their own, which also replace those
listed here.
)";

// Asks the JIT about one node for each way of giving its operands a common encoding.
bool fits_a_region(const OpDefinition& definition) {
  constexpr float kTwo = 2;  // Also an exponent that POW is generated for.
  Graph graph;
  const Quantization unit{.scales = {1}, .zero_points = {0}};
  const std::array encodings{
      graph.add(small_constant(DType::kFloat32, {}, &kTwo)), graph.add({.type = DType::kBool}),
      graph.add({.type = DType::kInt8, .quantization = std::make_shared<Quantization>(unit)})};
  for (const ValueId input : encodings) {
    for (const ValueId output : encodings) {
      Node node{.op = definition.op, .outputs = {output}};
      node.inputs.resize(definition.inputs.min, input);
      if (region_weight({graph, node}) != 0) return true;
    }
  }
  return false;
}

std::string backends(const OpDefinition& definition) {
  if (definition.op == Op::STABLEHLO_COMPOSITE) return "inlined";
  if (definition.purity == Purity::kDynamic) return "runtime";
  // The kernels of custom operators share one list, so their tiers cannot be told apart.
  if (definition.op == Op::CUSTOM) return "see `keel inspect`";
  const auto entries = all_kernels().entries(definition.op);
  if (entries.empty()) return "alias";
  const auto has = [&](Tier tier) {
    return std::ranges::find(entries, tier, &KernelEntry::tier) != entries.end();
  };
  std::string names = fits_a_region(definition) ? "jit, " : "";
  if (has(Tier::kTuned)) names += "tuned, ";
  if (xnnpack_has(definition.op)) names += "xnnpack, ";
  if (has(Tier::kSimd)) names += "simd, ";
  return names + "reference";
}

std::string types(TypeSet set) {
  std::string present;
  std::string absent;
  for (int i = 0; i < kDTypeCount; ++i) {
    const auto type = static_cast<DType>(i);
    std::string& list = set.contains(type) ? present : absent;
    list += concat(list.empty() ? "" : ", ", type);
  }
  if (absent.empty()) return "all";
  return 2 * absent.size() < present.size() ? "all but " + absent : present;
}

void print_table(const char* heading, bool custom) {
  std::vector<std::string> rows;
  for (const OpDefinition& definition : all_definitions()) {
    if ((definition.op == Op::CUSTOM) != custom) continue;
    if (static_cast<int>(definition.op) >= kBuiltinOpCount) continue;
    const std::string_view name = custom ? definition.custom_name : op_name(definition.op);
    rows.push_back(concat("| `", name, "` | ", definition.max_version, " | ",
                          types(definition.types), " | ", backends(definition), " |"));
  }
  std::ranges::sort(rows);
  std::printf("\n## %s\n\n| Operator | Version | Types | Backends |\n|---|---|---|---|\n", heading);
  for (const std::string& row : rows) std::puts(row.c_str());
}

}  // namespace
}  // namespace keel::core

int main() {
  std::fputs(keel::core::kIntroduction, stdout);
  keel::core::print_table("Builtin operators", false);
  keel::core::print_table("Custom operators", true);
}
