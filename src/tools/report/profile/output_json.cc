#include "src/tools/report/profile/output.h"

namespace keel::tools {
namespace {

void add_rates(Json& entry, const ProfileReport& report, const Work& work, double ms) {
  const Rates rates = report.rates(work, ms);
  entry.set("share", report.share(ms))
      .set("gflops", rates.gflops)
      .set("gbps", rates.gbps)
      .set("roofline_share", rates.roofline_share);
}

// The saved list of that key, with what `add(entry, item)` adds to each entry.
template <typename Item, typename Add>
Json extended(const ProfileReport& report, std::string_view key, const std::vector<Item>& items,
              Add add) {
  const Item* item = items.data();
  return Json::array(report.saved->view()[key].items(), [&](JsonView saved) {
    Json entry(saved);
    add(entry, *item++);
    return entry;
  });
}

Json describe(const ProfileReport& report, const StepGroup& group) {
  Json entry = Json::object({{"operator_types", group.operator_types},
                             {"steps", Json::array(group.steps)},
                             {"ms", group.ms}});
  add_rates(entry, report, group.work, group.ms);
  return entry;
}

Json describe(const ProfileReport& report, const OperatorGroup& group) {
  return Json::object({{"name", group.name},
                       {"count", group.count},
                       {"ms", group.ms},
                       {"share", report.share(group.ms)}});
}

Json describe_tree(const ProfileReport& report, bool is_summed) {
  return Json::array(is_summed ? report.summed_modules : report.modules, [&](const auto& module) {
    return Json::object(
        {{"name", module.name},
         {"path", module.path},
         {"parent", module.depth == 0 ? Json() : Json(module.parent)},
         {is_summed ? "repeats" : "summed", is_summed ? module.repeats : module.summed},
         {"count", module.count},
         {"ms", module.ms},
         {"share", report.share(module.ms)}});
  });
}

Json describe(const Finding& finding) {
  return Json::object({{"kind", finding.kind},
                       {"message", finding.message},
                       {"action", finding.action},
                       {"flags", Json::array(finding.flags)},
                       {"gain", finding.gain},
                       {"speedup", finding.speedup},
                       {"ms", finding.ms},
                       {"steps", Json::array(finding.steps)}});
}

Json describe(const SettingTrial& trial) {
  return Json::object({{"flag", trial.flag},
                       {"value", trial.value},
                       {"speedup", trial.speedup},
                       {"error", trial.error}});
}

Json describe(const Roofline& roofline) {
  return Json::object({{"cpu", roofline.cpu},
                       {"instruction_set", roofline.instruction_set},
                       {"peak_gflops", roofline.peak_gflops},
                       {"peak_int8_gops", roofline.peak_int8_gops},
                       {"bandwidth_gbps", roofline.bandwidth_gbps},
                       {"working_set_bytes", roofline.working_set_bytes}});
}

std::optional<double> overall_gflops(const ProfileReport& report) {
  Work work;
  for (const StepGroup& group : report.step_groups) {
    work.flops += group.work.flops;
    work.is_integer = work.is_integer || group.work.is_integer;
  }
  return report.rates(work, report.total_ms).gflops;
}

}  // namespace

Json to_json(const keel_memory_usage& memory) {
  return Json::object({{"weight_bytes", memory.weight_bytes},
                       {"workspace_bytes", memory.workspace_bytes},
                       {"code_bytes", memory.code_bytes},
                       {"plan_bytes", memory.plan_bytes},
                       {"tensor_bytes", memory.tensor_bytes}});
}

Json to_json(const ProfileReport& report) {
  const auto alone = [](const auto& each) { return describe(each); };
  const auto in_report = [&](const auto& each) { return describe(report, each); };
  const auto extend_step = [&](Json& entry, const StepReport& step) {
    add_rates(entry, report, step.work(), step.ms);
  };
  const auto extend_operator = [](Json& entry, const OperatorReport& op) {
    entry.set("display_name", op.display_name).set("module", op.module);
  };
  Json document(report.saved->view());
  document.set("precision", report.precision)
      .set("steps", extended(report, "steps", report.steps, extend_step))
      .set("operators", extended(report, "operators", report.operators, extend_operator))
      .set("prepare_ms", report.prepare_ms)
      .set("gflops", overall_gflops(report))
      .set("roofline", report.roofline ? describe(*report.roofline) : Json())
      .set("trials", Json::array(report.trials, alone))
      .set("warnings", Json::array(report.warnings()))
      .set("findings", Json::array(report.findings, alone))
      .set("by_type", Json::array(report.by_type, in_report))
      .set("by_scope", Json::array(report.by_scope, in_report))
      .set("modules", describe_tree(report, /*is_summed=*/false))
      .set("summed_modules", describe_tree(report, /*is_summed=*/true))
      .set("step_groups", Json::array(report.step_groups, in_report));
  return document;
}

}  // namespace keel::tools
