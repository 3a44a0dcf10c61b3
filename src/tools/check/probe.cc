#include "src/tools/check/probe.h"

#include <algorithm>

#include "src/tools/common/failure.h"
#include "src/tools/common/text.h"
#include "src/tools/io/files.h"
#include "src/tools/io/npy.h"

namespace keel::tools {
namespace {

uint64_t nanoseconds_of(double milliseconds) {
  return static_cast<uint64_t>(std::clamp(milliseconds * 1e6, 1.0, 1e18));
}

// The files through which the command gets its model and inputs, and returns its outputs.
class ChildExchange {
 public:
  ChildExchange(const Session& session, double start_up_seconds)
      : session_(session), start_up_nanoseconds_(nanoseconds_of(start_up_seconds * 1e3)) {}

  // A section that was chosen gets a file of its own.
  std::string model_path() const {
    return session_.options().section ? root_.path() + "/model.tflite" : session_.path();
  }
  std::string input_folder() const { return root_.path() + "/inputs"; }
  std::string output_folder() const { return root_.path() + "/outputs"; }

  void write(const std::vector<Array>& inputs) const {
    if (session_.options().section) {
      const keel_string content = session_.model().info().content;
      write_file(model_path(), {content.data, content.size});
    }
    make_folder(input_folder());
    make_folder(output_folder());
    for (size_t i = 0; i < inputs.size(); ++i) {
      write_file(fmt::format("{}/input_{}.npy", input_folder(), i), encode_npy(inputs[i].view()));
    }
  }

  const char* read(keel_child_result& result) {
    try {
      read_outputs(result);
      read_timing(result);
      return nullptr;
    } catch (const std::exception& error) {
      fault_ = error.what();
      return fault_.c_str();
    }
  }

 private:
  std::string read_result(const std::string& name) const {
    const std::string path = output_folder() + "/" + name;
    if (!is_regular_file(path)) reject("the command did not write it");
    return read_file(path);
  }

  void read_outputs(keel_child_result& result) {
    for (size_t i = 0; i < result.output_count; ++i) {
      const std::string name = fmt::format("output_{}.npy", i);
      outputs_.push_back(about(name, [&] {
        return decode_npy(read_result(name), session_.runner().output_info(i).type);
      }));
    }
    for (size_t i = 0; i < outputs_.size(); ++i) result.outputs[i] = outputs_[i].view().get();
  }

  void read_timing(keel_child_result& result) const {
    if (!path_exists(output_folder() + "/timing.json")) {
      session_.observer().note(
          "the command wrote no timing.json, so all its time past --start-up counts as one run");
      const uint64_t start_up = std::min(result.compile_nanoseconds, start_up_nanoseconds_);
      result.run_nanoseconds = result.compile_nanoseconds - start_up;
      result.compile_nanoseconds = start_up;
      return;
    }
    about("timing.json", [&] {
      const Json timing = Json::parse(read_result("timing.json"));
      const auto field = [&](std::string_view name) {
        const double milliseconds = timing.view()[name].number();
        if (!(milliseconds >= 0)) reject("{} must be 0 or more", name);
        return nanoseconds_of(milliseconds);
      };
      result.run_nanoseconds = field("run_ms");
      if (timing.view().has("compile_ms")) result.compile_nanoseconds = field("compile_ms");
    });
  }

  const Session& session_;
  uint64_t start_up_nanoseconds_;
  TemporaryFolder root_{"keel-probe-"};
  std::vector<Array> outputs_;
  std::string fault_;
};

const char* verdict_name(const keel_guard_info& report) {
  return report.verdict == KEEL_VERDICT_ACCELERATOR ? "accelerator" : "cpu";
}

}  // namespace

ProbeReport probe(const ProbeOptions& options, Observer& observer) {
  Session session(open_model(options.session), options.session, observer);
  const std::vector<Array> inputs = load_inputs(session, options.inputs);
  std::vector<keel_tensor> sample;
  for (const Array& input : inputs) sample.push_back(input.view().get());

  const StoppableWork work(observer);
  ChildExchange exchange(session, options.start_up_seconds);
  exchange.write(inputs);
  std::vector<std::string> command = options.command;
  const std::string driver = options.driver.value_or(Json::array(command).dump());
  command.insert(command.end(),
                 {exchange.model_path(), exchange.input_folder(), exchange.output_folder()});
  std::vector<const char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(), [](const auto& word) { return word.c_str(); });

  const std::optional<std::string>& signature = options.session.signature;
  const RunnerOptions cpu{.signature = signature ? signature->c_str() : nullptr,
                          .threads = session.runner().threads()};
  Guard guard(session.model(), {.state_dir = options.state_dir.c_str(),
                                .device = options.device.c_str(),
                                .driver = driver.c_str(),
                                .runner = &cpu,
                                .sample_inputs = sample.data(),
                                .sample_input_count = sample.size(),
                                .child_command = words.data(),
                                .read_child_result =
                                    [](void* self, keel_child_result* result) {
                                      return static_cast<ChildExchange*>(self)->read(*result);
                                    },
                                .user_data = &exchange,
                                .child_memory_limit = options.child_memory_limit,
                                .compile_timeout_seconds = options.compile_timeout_seconds,
                                .tolerance = options.tolerance,
                                .retries = options.retries});
  keel_guard_info info{};
  while ((info = guard.info(0.05)).verdict == KEEL_VERDICT_PENDING) observer.throw_if_stopped();
  if (info.status != KEEL_OK) throw Error(info.status, info.detail);
  ProbeReport report{info, info.detail, info.log};
  report.info.detail = report.info.log = nullptr;
  return report;
}

Json to_json(const ProbeReport& report) {
  const keel_guard_info& info = report.info;
  const auto milliseconds = [](uint64_t nanoseconds) {
    return nanoseconds != 0 ? Json(static_cast<double>(nanoseconds) / 1e6) : Json();
  };
  const char* failure = keel_failure_name(info.failure);
  return Json::object(
      {{"verdict", verdict_name(info)},
       {"failure_class", failure != nullptr ? Json(failure) : Json()},
       {"remembered", info.is_remembered},
       {"detail", failure != nullptr ? Json(report.detail) : Json()},
       {"exit_status", info.exit_status >= 0 ? Json(info.exit_status) : Json()},
       {"signal", info.signal != 0 ? Json(info.signal) : Json()},
       {"compile_ms", milliseconds(info.compile_nanoseconds)},
       {"accelerator_ms", milliseconds(info.accelerator_nanoseconds)},
       {"cpu_ms", milliseconds(info.cpu_nanoseconds)},
       {"peak_memory_bytes", info.peak_memory_bytes != 0 ? Json(info.peak_memory_bytes) : Json()},
       {"operator_count", info.operator_count},
       {"log", Json::array(split(trimmed(report.log), '\n'))}});
}

std::string to_text(const ProbeReport& report) {
  const keel_guard_info& info = report.info;
  std::string text;
  const auto add_time = [&](std::string_view label, uint64_t nanoseconds) {
    if (nanoseconds == 0) return;
    text +=
        fmt::format("{:<13}{}\n", label, format_duration(static_cast<double>(nanoseconds) / 1e6));
  };
  text += fmt::format("verdict      {}{}\n", verdict_name(info),
                      info.is_remembered ? " (remembered)" : "");
  if (const char* failure = keel_failure_name(info.failure)) {
    text += fmt::format("failure      {}: {}\n", failure, printable(report.detail));
  }
  add_time("compile", info.compile_nanoseconds);
  add_time("accelerator", info.accelerator_nanoseconds);
  add_time("cpu", info.cpu_nanoseconds);
  if (info.peak_memory_bytes != 0) {
    text +=
        fmt::format("peak memory  {}\n", format_bytes(static_cast<double>(info.peak_memory_bytes)));
  }
  text += fmt::format("operators    {}\n", info.operator_count);
  if (!report.log.empty()) text += fmt::format("\nLog\n{}\n", printable_lines(trimmed(report.log)));
  return text;
}

}  // namespace keel::tools
