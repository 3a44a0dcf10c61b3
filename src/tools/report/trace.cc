#include "src/tools/report/trace.h"

#include <span>
#include <string_view>

#include "src/tools/io/array.h"

namespace keel::tools {
namespace {

TracedStep step_of(const keel_trace_event& event) {
  TracedStep step;
  for (const keel_trace_operator& op : std::span(event.operators, event.operator_count)) {
    step.operators.push_back({op.id, op.type, op.name});
  }
  const auto describe = [&](std::span<const keel_tensor> tensors, std::vector<std::string>& texts) {
    for (const keel_tensor& tensor : tensors) {
      texts.push_back(describe_tensor(tensor.type, {tensor.shape, tensor.rank}));
      step.bytes += tensor.bytes;
    }
  };
  describe({event.inputs, event.input_count}, step.inputs);
  describe({event.outputs, event.output_count}, step.outputs);
  return step;
}

}  // namespace

TraceCollector::TraceCollector(int64_t runs) : runs_left_(runs) {
  const auto on_event = [](void* self, const keel_trace_event* event) {
    static_cast<TraceCollector*>(self)->record(*event);
  };
  keel_set_trace_callback(on_event, this);
}

void TraceCollector::record(const keel_trace_event& event) {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] =
      threads_.try_emplace(std::this_thread::get_id(), TracedThread{trace_.size()});
  if (trace_.empty()) origin_ = event.nanoseconds;
  if (is_new) trace_.emplace_back();
  if (!admit(event, entry->second)) return;
  const double microseconds = static_cast<int64_t>(event.nanoseconds - origin_) / 1e3;
  trace_[entry->second.position].push_back(
      {event.kind, event.category, event.name, microseconds, event.bytes, step_of(event)});
}

// A zone whose start was recorded has its end recorded too.
bool TraceCollector::admit(const keel_trace_event& event, TracedThread& thread) {
  const bool is_run = std::string_view(event.category) == "run";
  if (event.kind == KEEL_TRACE_END) {
    if (is_run) --thread.open_runs;
    if (thread.open_zones_ignored == 0) return true;
    --thread.open_zones_ignored;
    return false;
  }
  if (event.kind == KEEL_TRACE_BEGIN) {
    if (is_run && thread.open_runs++ == 0) --runs_left_;
    if (runs_left_ < 0) ++thread.open_zones_ignored;
  }
  return runs_left_ >= 0;
}

}  // namespace keel::tools
