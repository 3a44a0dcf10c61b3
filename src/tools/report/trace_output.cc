#include <algorithm>

#include "src/tools/common/names.h"
#include "src/tools/common/text.h"
#include "src/tools/io/formats/json.h"
#include "src/tools/report/module_names.h"
#include "src/tools/report/trace.h"

namespace keel::tools {
namespace {

std::string thread_name(size_t thread) {
  return thread == 0 ? "main" : fmt::format("worker {}", thread);
}

// The display name of each operator of a trace.
class OperatorNames {
 public:
  explicit OperatorNames(const CollectedTrace& trace) {
    std::vector<NamedOperator> operators;
    for (const auto& thread : trace) {
      for (const CollectedEvent& event : thread) {
        for (const TracedOperator& op : event.step.operators) {
          if (names_.try_emplace({op.type, op.name}).second)
            operators.push_back({op.type, op.name});
        }
      }
    }
    const std::vector<ModulePath> modules = find_modules(operators);
    for (size_t i = 0; i < operators.size(); ++i) {
      names_[{operators[i].type, operators[i].name}] = display_name(modules[i], operators[i].name);
    }
  }

  const std::string& of(const TracedOperator& op) const { return names_.at({op.type, op.name}); }

  // After its first layer with weights, or else its first operator.
  std::string of(const TracedStep& step) const {
    const auto layer =
        std::ranges::find_if(step.operators, is_layer_with_weights, &TracedOperator::type);
    const TracedOperator& op = layer != step.operators.end() ? *layer : step.operators[0];
    const std::string_view name = std::string_view(of(op)).substr(0, of(op).find(';'));
    const size_t others = step.operators.size() - 1;
    return fmt::format("{} ({} {}{})", shortened(name, 120), op.type, format_id(op.id),
                       others == 0 ? "" : fmt::format(" and {} more", others));
  }

 private:
  std::map<std::pair<std::string_view, std::string_view>, std::string> names_;
};

// Perfetto lists each item of a nested value on a line of its own, so these are plain text.
Json describe(const TracedStep& step, const OperatorNames& names) {
  std::vector<std::string> operators;
  std::vector<std::string_view> display_names;
  for (const TracedOperator& op : step.operators) {
    operators.push_back(fmt::format("{} {}", op.type, format_id(op.id)));
    if (display_names.empty() || display_names.back() != names.of(op))
      display_names.emplace_back(names.of(op));
  }
  return Json::object({{"operators", join(operators, ", ")},
                       {"names", join(display_names, ", ")},
                       {"inputs", join(step.inputs, " ")},
                       {"outputs", join(step.outputs, " ")},
                       {"bytes", step.bytes}});
}

Json name_track(const char* kind, size_t thread, const std::string& name) {
  return Json::object({{"ph", "M"},
                       {"name", kind},
                       {"pid", 1},
                       {"tid", thread + 1},
                       {"args", Json::object({{"name", name}})}});
}

Json describe(const CollectedEvent& event, size_t thread) {
  constexpr const char* kPhases[] = {"B", "E", "i"};
  Json entry = Json::object({{"ph", kPhases[event.kind]},
                             {"cat", event.category},
                             {"name", event.name},
                             {"ts", event.microseconds},
                             {"pid", 1},
                             {"tid", thread + 1}});
  if (event.kind == KEEL_TRACE_INSTANT) entry.set("s", "t");
  if (event.bytes > 0) entry.set("args", Json::object({{"bytes", event.bytes}}));
  return entry;
}

void append_events(std::string& text, const CollectedTrace& trace, size_t thread,
                   const OperatorNames& names) {
  std::vector<std::string> open_layers;  // For each open zone; empty unless it is a step's.
  const auto append_layer = [&](const CollectedEvent& edge, Json arguments) {
    Json entry = describe({edge.kind, "layer", open_layers.back(), edge.microseconds}, thread);
    if (edge.kind == KEEL_TRACE_BEGIN) entry.set("args", std::move(arguments));
    text += ",\n" + entry.dump();
  };
  for (const CollectedEvent& event : trace[thread]) {
    Json entry = describe(event, thread);
    const bool is_step = !event.step.operators.empty();
    if (event.kind == KEEL_TRACE_BEGIN) open_layers.push_back(is_step ? names.of(event.step) : "");
    if (is_step) {
      entry.set("args", describe(event.step, names));
      append_layer(event, Json(entry.view()["args"]));
    }
    text += ",\n" + entry.dump();
    if (event.kind != KEEL_TRACE_END || open_layers.empty()) continue;
    if (!open_layers.back().empty()) append_layer(event, {});
    open_layers.pop_back();
  }
}

}  // namespace

std::string to_chrome_json(const CollectedTrace& trace) {
  // Event by event, since a whole document would take many times the memory of its text.
  std::string text = R"({"displayTimeUnit":"ns","traceEvents":[)";
  const OperatorNames names(trace);
  text += name_track("process_name", 0, "keel").dump();
  for (size_t thread = 0; thread < trace.size(); ++thread) {
    text += ",\n" + name_track("thread_name", thread, thread_name(thread)).dump();
    append_events(text, trace, thread, names);
  }
  return text + "]}\n";
}

std::string to_tree(const CollectedTrace& trace) {
  const OperatorNames names(trace);
  std::string text;
  for (size_t thread = 0; thread < trace.size(); ++thread) {
    if (!trace[thread].empty()) text += fmt::format("Thread: {}\n", thread_name(thread));
    std::vector<double> starts;
    for (const CollectedEvent& event : trace[thread]) {
      std::string detail = event.bytes > 0 ? "  " + format_bytes(event.bytes) : "";
      if (!event.step.operators.empty()) {
        detail +=
            fmt::format("  {} {}", printable(names.of(event.step)), join(event.step.outputs, " "));
      }
      if (event.kind == KEEL_TRACE_END && !starts.empty()) {
        detail += "  " + format_duration((event.microseconds - starts.back()) / 1e3);
        starts.pop_back();
      }
      text += fmt::format("{:>11.3f} ms  {:{}}{} {}: {}{}\n", event.microseconds / 1e3, "",
                          2 * starts.size(), "><*"[event.kind], event.category,
                          printable(event.name), detail);
      if (event.kind == KEEL_TRACE_BEGIN) starts.push_back(event.microseconds);
    }
  }
  return text;
}

}  // namespace keel::tools
