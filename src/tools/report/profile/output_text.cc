#include <algorithm>
#include <numeric>

#include "src/tools/common/names.h"
#include "src/tools/common/table.h"
#include "src/tools/common/text.h"
#include "src/tools/report/profile/output.h"

namespace keel::tools {
namespace {

// "Pixel 8, Google Tensor G3, aarch64, Android, neon dotprod"
std::string describe_device(const DeviceReport& device) {
  std::vector<std::string> parts{device.name, device.cpu, device.architecture, device.system,
                                 join(device.features, " ")};
  std::erase(parts, "");
  return printable(join(parts, ", "));
}

void write_summary(std::string& text, const ProfileReport& report) {
  text +=
      fmt::format("{}{}{}\n", report.model.empty() ? "(unnamed model)" : printable(report.model),
                  report.settings.empty() ? "" : " ", printable(report.settings));
  if (const std::string device = describe_device(report.device); !device.empty())
    text += fmt::format("  device     {}\n", device);
  text += fmt::format("  time       {} by the steps' medians\n  runs       {} ({} on {})\n",
                      format_duration(report.total_ms), describe_latency(report.latency_ms),
                      counted(report.runs, "run"), counted(report.threads, "thread"));
  size_t fates[4] = {};
  for (const OperatorReport& op : report.operators) ++fates[op.fate];
  text += fmt::format("  operators  {} in {}: {} run, {} fused, {} folded, {} removed\n",
                      report.operators.size(), counted(report.steps.size(), "step"),
                      fates[KEEL_FATE_RUN], fates[KEEL_FATE_FUSED], fates[KEEL_FATE_FOLDED],
                      fates[KEEL_FATE_REMOVED]);
  text += fmt::format("  memory     {}\n", describe_memory(report.memory));
  if (const auto& roofline = report.roofline) {
    text += fmt::format(
        "  roofline   {:.0f} GFLOP/s, {:.0f} GOP/s in int8, {:.0f} GB/s over {} ({})\n",
        roofline->peak_gflops, roofline->peak_int8_gops, roofline->bandwidth_gbps,
        format_bytes(roofline->working_set_bytes), printable(roofline->instruction_set));
  }
  for (const std::string& warning : report.warnings()) text += fmt::format("\n{}\n", warning);
}

void write_findings(std::string& text, const ProfileReport& report) {
  TextTable table({">gain", "cause, and what to do"});
  for (const Finding& finding : report.findings) {
    table.add({finding.gain, finding.message});
    table.add({"", "  " + finding.action});
  }
  text += table.render("Findings");
}

// Adds a row for each of the first groups, and one for all the others.
template <typename Group, typename Cells>
void fill(TextTable& table, const ProfileReport& report, const std::vector<Group>& groups,
          size_t rows, Cells cells) {
  const auto add = [&](double ms, std::vector<std::string> rest) {
    rest.insert(rest.begin(), {format_duration(ms), format_percent(report.share(ms))});
    table.add(std::move(rest));
  };
  double other_ms = 0;
  for (size_t i = 0; i < groups.size(); ++i) {
    if (i < rows) add(groups[i].ms, cells(groups[i]));
    if (i >= rows) other_ms += groups[i].ms;
  }
  if (groups.size() > rows) add(other_ms, {"", fmt::format("({} more)", groups.size() - rows)});
}

std::vector<std::string> step_cells(const ProfileReport& report, const StepGroup& group) {
  const StepReport& step = report.steps[group.steps[0]];
  const Rates rates = report.rates(group.work, group.ms);
  const auto cell = [](std::optional<double> rate) {
    return rate ? fmt::format("{:.1f}", *rate) : "";
  };
  std::string first;
  if (const OperatorReport* op = report.main_operator(step))
    first = fmt::format("{} {}", format_id(op->id), shortened(printable(op->display_name), 52));
  return {std::to_string(group.steps.size()),
          shortened(printable(group.operator_types), 32),
          step.backend,
          shortened(printable(step.kernel), 36),
          step.outputs.empty() ? "" : step.outputs[0],
          cell(rates.gflops),
          cell(rates.gbps),
          rates.roofline_share ? fmt::format("{:.0f}%", 100 * *rates.roofline_share) : "",
          first};
}

void write_operator_groups(std::string& text, const ProfileReport& report,
                           const std::vector<OperatorGroup>& groups, const std::string& heading,
                           size_t rows) {
  TextTable table({">time", ">share", ">operators", heading});
  fill(table, report, groups, rows, [](const OperatorGroup& group) {
    return std::vector{std::to_string(group.count), group.name};
  });
  text += table.render("By " + heading);
}

// The slowest modules of the summed tree, each under its parent.
class ModuleTable {
 public:
  ModuleTable(const ProfileReport& report, size_t rows)
      : report_(report), tree_(report.summed_modules), shown_children_(tree_.size()) {
    // A parent is at least as slow as its child and comes before it, so it is taken first.
    std::vector<size_t> order(tree_.size() - 1);
    std::iota(order.begin(), order.end(), 1);
    std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return tree_[i].ms; });
    for (const size_t i : order) {
      if (tree_[i].count == 0 || (!shares_parents_row(i) && rows == 0)) continue;
      if (!shares_parents_row(i)) --rows;
      shown_children_[tree_[i].parent].push_back(i);
    }
    add_children(0, 0);
  }

  std::string render() const { return table_.render("By module (repeated blocks are summed)"); }

 private:
  bool shares_parents_row(size_t i) const {
    return tree_[i].depth > 1 && tree_[i].count == tree_[tree_[i].parent].count;
  }

  // It recurses no deeper than a module's path is long.
  void add_children(size_t parent, size_t indent) {
    for (size_t i : shown_children_[parent]) {
      while (shown_children_[i].size() == 1 && shares_parents_row(shown_children_[i][0]))
        i = shown_children_[i][0];
      const ModuleReport& module = tree_[i];
      const std::string name = module.path.substr(parent == 0 ? 0 : tree_[parent].path.size() + 1);
      const bool is_repeated = module.repeats > tree_[parent].repeats;
      table_.add({format_duration(module.ms), format_percent(report_.share(module.ms)),
                  std::to_string(module.count),
                  fmt::format("{:{}}{}{}", "", indent, name,
                              is_repeated ? fmt::format(" (x{})", module.repeats) : "")});
      add_children(i, indent + 2);
    }
  }

  const ProfileReport& report_;
  const std::vector<ModuleReport>& tree_;
  std::vector<std::vector<size_t>> shown_children_;
  TextTable table_{{">time", ">share", ">operators", "module"}};
};

}  // namespace

std::string describe_memory(const keel_memory_usage& memory) {
  return fmt::format("weights {}, workspace {}, inputs, outputs and state {}",
                     format_bytes(memory.weight_bytes), format_bytes(memory.workspace_bytes),
                     format_bytes(memory.tensor_bytes));
}

std::string to_text(const ProfileReport& report, size_t rows) {
  std::string text;
  write_summary(text, report);
  write_findings(text, report);
  if (!report.is_scope_depth_given) text += ModuleTable(report, rows).render();

  TextTable steps({">time", ">share", ">steps", "operators", "backend", "kernel", "output",
                   ">GFLOP/s", ">GB/s", ">roof", "first operator"});
  fill(steps, report, report.step_groups, rows,
       [&](const StepGroup& group) { return step_cells(report, group); });
  text += steps.render("Steps (those with the same kernel and shapes share a row)");

  write_operator_groups(text, report, report.by_type, "type", rows);
  if (report.is_scope_depth_given)
    write_operator_groups(text, report, report.by_scope, "scope", rows);
  const auto is_fused = [](const StepReport& step) { return step.operators.size() > 1; };
  if (std::any_of(report.steps.begin(), report.steps.end(), is_fused)) {
    text += "\nFused operators divide their step's time by their estimated arithmetic.\n";
  }
  return text;
}

}  // namespace keel::tools
