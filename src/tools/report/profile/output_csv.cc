#include "src/tools/common/names.h"
#include "src/tools/common/text.h"
#include "src/tools/io/formats/csv.h"
#include "src/tools/report/profile/output.h"

namespace keel::tools {
namespace {

std::string cell(std::optional<double> number, int decimals) {
  return number ? fmt::format("{:.{}f}", *number, decimals) : "";
}

}  // namespace

std::string to_csv(const ProfileReport& report) {
  std::string text =
      "step,ms,share,min_ms,p50_ms,p90_ms,max_ms,stddev_ms,executions,flops,bytes,gflops,gbps,"
      "roofline_share,backend,kernel,inputs,outputs,operators,types,names,module\n";
  for (size_t i = 0; i < report.steps.size(); ++i) {
    const StepReport& step = report.steps[i];
    const Statistics& latency = step.latency_ms;
    const Rates rates = report.rates(step.work(), step.ms);
    text += fmt::format("{},{:.6f},{:.6f},{:.6f},{:.6f},{:.6f},{:.6f},{:.6f},{},{},{},{},{},{}", i,
                        step.ms, report.share(step.ms), latency.min, latency.p50, latency.p90,
                        latency.max, latency.stddev, step.executions, step.flops, step.bytes,
                        cell(rates.gflops, 3), cell(rates.gbps, 3), cell(rates.roofline_share, 4));
    std::vector<std::string> ids;
    std::vector<std::string> types;
    std::vector<std::string> names;
    for (const size_t each : step.operators) {
      ids.push_back(format_id(report.operators[each].id));
      types.push_back(report.operators[each].type);
      names.push_back(report.operators[each].name);
    }
    const OperatorReport* main = report.main_operator(step);
    for (const std::string& field :
         {step.backend, step.kernel, join(step.inputs, " "), join(step.outputs, " "),
          join(ids, " "), join(types, " "), join(names, " | "),
          main != nullptr ? report.modules[main->module].path : ""}) {
      text += "," + csv_text(field);
    }
    text += '\n';
  }
  return text;
}

}  // namespace keel::tools
