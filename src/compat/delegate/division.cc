#include "src/compat/delegate/division.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <utility>

#include "src/compat/common/tensors.h"
#include "src/compat/delegate/host.h"

namespace keel::delegate {
namespace {

using tflite::values_of;
using OperatorTypes = std::set<std::string, std::less<>>;

int32_t subgraph_count(const Model& model) {
  return static_cast<int32_t>(model.info().subgraph_count);
}

// A key by which a runner reaches each subgraph that a program can call. It is null for the first.
std::map<int32_t, const char*> entry_keys(const Model& model) {
  std::map<int32_t, const char*> keys = {{0, nullptr}};
  for (size_t i = 0; i < model.info().signature_count; ++i) {
    keys.emplace(model.signature(i).subgraph, model.signature(i).key);
  }
  return keys;
}

std::vector<int> to_vector(const TfLiteIntArray* array) {
  return {values_of(array).begin(), values_of(array).end()};
}

Part as_part(const HostSubgraph& host, int32_t subgraph, const TfLiteDelegateParams& partition) {
  Part part{.nodes = to_vector(partition.nodes_to_replace),
            .slice = {.subgraph = subgraph, .outputs = to_vector(partition.output_tensors)}};
  for (const int index : values_of(partition.input_tensors)) {
    if (index < 0 || host.tensors()[index].allocation_type == kTfLiteMmapRo) continue;
    (host.tensors()[index].is_variable ? part.variables : part.slice.inputs).push_back(index);
  }
  part.slice.operators = part.nodes;
  return part;
}

// Nothing if the host must keep some operator, or wants the tensors between them.
std::optional<std::vector<Part>> find_whole_signatures(TfLiteContext* context, const Model& file) {
  const auto entries = entry_keys(file);
  std::vector<Part> parts;
  for (int32_t subgraph = 0; subgraph < subgraph_count(file); ++subgraph) {
    const HostSubgraph host(context, subgraph);
    const std::vector<int> plan = host.plan();
    const size_t count = file.subgraph(subgraph).operator_count;
    const auto is_available = [&](int node) {
      return std::cmp_less(node, count) && file.op({subgraph, node}).is_available;
    };
    if (plan.size() != count || !std::ranges::all_of(plan, is_available)) return {};
    if (plan.empty() || !entries.contains(subgraph)) continue;
    const auto partitions = host.preview(plan);
    if (partitions.size() != 1) return {};
    parts.push_back(as_part(host, subgraph, partitions.front()));
  }
  return parts;
}

// The host puts each operator that only expands a constant into the first part. Every later part
// repeats those that it needs, since weights that came as inputs could not be packed.
void repeat_constant_expansions(const Model& file, const HostSubgraph& host,
                                std::span<Part> parts) {
  if (parts.empty()) return;
  const int32_t subgraph = parts.front().slice.subgraph;
  std::map<int, std::vector<int>> expansions;  // The operators that give each such tensor.
  std::set<int> taken;
  for (const Part& part : parts) {
    taken.insert(part.nodes.begin(), part.nodes.end());
    for (const int node : part.nodes) {
      const keel_operator_info op = file.op({subgraph, node});
      const std::string_view type = op.type;
      if ((type != "DEQUANTIZE" && type != "DENSIFY") || op.input_count != 1 ||
          op.output_count != 1 || op.inputs[0] < 0) {
        continue;
      }
      if (expansions.contains(op.inputs[0])) {
        expansions[op.outputs[0]] = expansions[op.inputs[0]];
      } else if (host.tensors()[op.inputs[0]].allocation_type != kTfLiteMmapRo) {
        continue;
      }
      expansions[op.outputs[0]].push_back(node);
    }
  }

  const keel_subgraph_info info = file.subgraph(subgraph);
  std::set<int> read_by_host(info.outputs, info.outputs + info.output_count);
  for (keel_id id{subgraph, 0}; std::cmp_less(id.index, info.operator_count); ++id.index) {
    const keel_operator_info op = file.op(id);
    if (!taken.contains(id.index)) read_by_host.insert(op.inputs, op.inputs + op.input_count);
  }
  for (Part& part : parts) {
    Slice& slice = part.slice;
    std::set<int> repeated;
    std::erase_if(slice.inputs, [&](int tensor) {
      if (!expansions.contains(tensor)) return false;
      repeated.insert(expansions[tensor].begin(), expansions[tensor].end());
      return true;
    });
    slice.operators.insert(slice.operators.begin(), repeated.begin(), repeated.end());
    std::erase_if(slice.outputs, [&](int tensor) {
      return expansions.contains(tensor) && !read_by_host.contains(tensor);
    });
  }
}

std::vector<Part> find_stretches(TfLiteContext* context, const Model& file,
                                 const OperatorTypes& refused) {
  if (file.info().content.size > SlicedFile::kMostBytes) {
    throw std::runtime_error(
        "the model has operators that Keel cannot take, and at over 2 GB it cannot be divided");
  }
  const auto entries = entry_keys(file);
  std::vector<Part> parts;
  for (int32_t subgraph = 0; subgraph < subgraph_count(file); ++subgraph) {
    const size_t count = file.subgraph(subgraph).operator_count;
    // The host's reductions and scatters do not run their one-operator bodies, but read them.
    if (count == 1 && !entries.contains(subgraph)) continue;
    const HostSubgraph host(context, subgraph);
    std::vector<int> nodes = host.plan();
    std::erase_if(nodes, [&](int node) {
      if (std::cmp_greater_equal(node, count)) return true;
      const keel_operator_info op = file.op({subgraph, node});
      return !op.is_available || refused.contains(op.type) ||
             !can_be_sliced(file, {subgraph, node});
    });
    const size_t first = parts.size();
    for (const TfLiteDelegateParams& partition : host.preview(nodes)) {
      parts.push_back(as_part(host, subgraph, partition));
    }
    repeat_constant_expansions(file, host, std::span(parts).subspan(first));
  }
  return parts;
}

std::vector<Slice> slices_of(std::span<const Part> parts) {
  std::vector<Slice> slices;
  for (const Part& part : parts) slices.push_back(part.slice);
  return slices;
}

// Keel looks at the options of a subgraph's operators only once it has all of them, and stops at
// the first that it refuses. So slices may turn out to hold more.
bool add_refused_types(const Model& sliced, OperatorTypes& refused) {
  const size_t before = refused.size();
  for (int32_t subgraph = 0; subgraph < subgraph_count(sliced); ++subgraph) {
    const size_t count = sliced.subgraph(subgraph).operator_count;
    for (keel_id id{subgraph, 0}; std::cmp_less(id.index, count); ++id.index) {
      if (const keel_operator_info op = sliced.op(id); !op.is_available) refused.emplace(op.type);
    }
  }
  return refused.size() != before;
}

}  // namespace

Division::Shared Division::make(TfLiteContext* context, const Model& file,
                                const ModelOptions& options, std::span<const Shared> known) {
  const auto find_known = [&](const std::vector<Part>& parts, bool is_sliced) {
    const auto found = std::ranges::find_if(known, [&](const Shared& each) {
      return each->is_sliced() == is_sliced && each->parts() == parts;
    });
    return found != known.end() ? *found : nullptr;
  };
  if (auto parts = find_whole_signatures(context, file)) {
    if (Shared same = find_known(*parts, false)) return same;
    return Shared(new Division(file, std::move(*parts)));
  }
  for (OperatorTypes refused;;) {
    std::vector<Part> parts = find_stretches(context, file, refused);
    if (parts.empty()) return Shared(new Division(file, {}));
    if (Shared same = find_known(parts, true)) return same;
    Shared division(new Division(file, std::move(parts), options));
    if (!add_refused_types(division->runnable_, refused)) return division;
  }
}

Division::Division(const Model& file, std::vector<Part> parts)
    : file_(file), parts_(std::move(parts)), runnable_(file) {
  for (int32_t subgraph = 0; subgraph < subgraph_count(file); ++subgraph) {
    const size_t count = file.subgraph(subgraph).tensor_count;
    for (keel_id id{subgraph, 0}; std::cmp_less(id.index, count); ++id.index) {
      has_resources_ = has_resources_ || file.tensor(id).type == KEEL_RESOURCE;
    }
  }
}

Division::Division(const Model& file, std::vector<Part> parts, const ModelOptions& options)
    : file_(file),
      parts_(std::move(parts)),
      sliced_file_(std::in_place, file, slices_of(parts_)),
      runnable_(Model::from_buffer(sliced_file_->bytes(), options)) {}

Runner Division::make_runner(size_t part, RunnerOptions options) const {
  const std::string position = std::to_string(part);
  options.signature =
      is_sliced() ? position.c_str() : entry_keys(file_).at(parts_[part].slice.subgraph);
  return Runner(runnable_, options);
}

std::string Division::describe_numbering(size_t part) const {
  if (!is_sliced()) return "";
  const Slice& slice = parts_[part].slice;
  std::string text = "numbers from 0 these operators of the file's subgraph " +
                     std::to_string(slice.subgraph) + ":";
  for (size_t first = 0, last = 0; first < slice.operators.size(); first = ++last) {
    while (last + 1 < slice.operators.size() &&
           slice.operators[last + 1] == slice.operators[last] + 1) {
      ++last;
    }
    text += " " + std::to_string(slice.operators[first]);
    if (last != first) text += "-" + std::to_string(slice.operators[last]);
  }
  return text;
}

}  // namespace keel::delegate
