#include "src/tools/report/profile/modules.h"

#include <map>

#include "src/tools/report/module_names.h"

namespace keel::tools {
namespace {

// Past this, an operator counts for the deepest of its modules that the tree has.
constexpr size_t kMostModules = 200'000;

using ChildKey = std::pair<size_t, std::string>;  // The parent, and the name within it.

std::vector<ModulePath> paths_of(const std::vector<OperatorReport>& operators) {
  std::vector<NamedOperator> named;
  named.reserve(operators.size());
  for (const OperatorReport& op : operators) {
    named.push_back({op.type, op.name, op.weights,
                     op.sources.empty() ? std::nullopt : std::optional(op.sources.back())});
  }
  return find_modules(named);
}

ModuleReport child_of(const std::vector<ModuleReport>& tree, size_t parent,
                      std::string_view separator, const std::string& name) {
  return {.name = name,
          .path = parent == 0 ? name : tree[parent].path + std::string(separator) + name,
          .parent = parent,
          .depth = tree[parent].depth + 1};
}

void build_full_tree(ProfileReport& report) {
  std::vector<ModuleReport>& tree = report.modules;
  tree.assign(1, {});
  std::map<ChildKey, size_t> children;
  const std::vector<ModulePath> paths = paths_of(report.operators);
  for (size_t i = 0; i < paths.size(); ++i) {
    OperatorReport& op = report.operators[i];
    op.display_name = display_name(paths[i], op.name);
    op.module = 0;
    for (const std::string& part : paths[i].parts) {
      const ChildKey key(op.module, part);
      if (!children.contains(key)) {
        if (tree.size() == kMostModules) break;
        children[key] = tree.size();
        tree.push_back(child_of(tree, op.module, paths[i].separator(), part));
      }
      op.module = children[key];
    }
    tree[op.module].count += op.fate == KEEL_FATE_RUN || op.fate == KEEL_FATE_FUSED ? 1 : 0;
    tree[op.module].ms += op.ms;
  }
  for (size_t i = tree.size() - 1; i > 0; --i) {
    tree[tree[i].parent].count += tree[i].count;
    tree[tree[i].parent].ms += tree[i].ms;
  }
}

void build_summed_tree(ProfileReport& report) {
  std::vector<ModuleReport>& full = report.modules;
  std::vector<ModuleReport>& summed = report.summed_modules;
  summed.assign(1, full[0]);
  std::vector<char> separators(1);  // What each has between its parent's path and its name.
  std::map<ChildKey, size_t> children;
  for (ModuleReport& module : std::span(full).subspan(1)) {
    const ChildKey key(full[module.parent].summed, without_indices(module.name));
    const auto [entry, is_new] = children.try_emplace(key, summed.size());
    module.summed = entry->second;
    if (is_new) {
      summed.push_back({.name = module.name, .parent = key.first, .repeats = 0});
      separators.push_back(module.path[full[module.parent].path.size()]);
    }
    ModuleReport& sum = summed[module.summed];
    if (sum.name != module.name) sum.name = key.second;
    ++sum.repeats;
    sum.count += module.count;
    sum.ms += module.ms;
  }
  for (size_t i = 1; i < summed.size(); ++i) {
    const ModuleReport placed =
        child_of(summed, summed[i].parent, {&separators[i], 1}, summed[i].name);
    summed[i].path = placed.path;
    summed[i].depth = placed.depth;
  }
}

}  // namespace

void add_modules(ProfileReport& report) {
  build_full_tree(report);
  build_summed_tree(report);
}

}  // namespace keel::tools
