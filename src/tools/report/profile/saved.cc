#include "src/tools/report/profile/saved.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <unordered_map>
#include <utility>

#include "src/tools/common/failure.h"
#include "src/tools/common/names.h"
#include "src/tools/common/text.h"
#include "src/tools/io/files.h"
#include "src/tools/io/size_limit.h"
#include "src/tools/report/profile/findings.h"
#include "src/tools/report/profile/groups.h"

namespace keel::tools {
namespace {

constexpr SizeLimit kProfileLimit{size_t{256} << 20, "a saved profile"};
constexpr int64_t kLargestNumber = int64_t{1} << 62;
constexpr size_t kLongestType = 1024;  // Each step repeats those of its operators.

// An object of the document. A complaint about a member names it.
class Fields {
 public:
  explicit Fields(JsonView object) : object_(object) {
    if (!object.is_object()) reject("an object belongs here");
  }

  bool has(std::string_view key) const { return object_.has(key); }

  template <typename Read>
  auto read(std::string_view key, Read read_value) const {
    const JsonView value = object_[key];
    return about(key, [&] { return read_value(value); });
  }

  template <typename Read>
  auto list(std::string_view key, Read read_item) const {
    std::vector<decltype(read_item(object_))> items;
    for (const JsonView item : read(key, [](JsonView value) { return value.items(); })) {
      items.push_back(
          about(fmt::format("{}[{}]", key, items.size()), [&] { return read_item(item); }));
    }
    return items;
  }

  std::string text(std::string_view key) const { return read(key, std::mem_fn(&JsonView::text)); }
  std::string text_or(std::string_view key, const char* fallback) const {
    return has(key) ? text(key) : fallback;
  }
  std::vector<std::string> texts(std::string_view key) const {
    return list(key, std::mem_fn(&JsonView::text));
  }
  bool boolean(std::string_view key) const { return read(key, std::mem_fn(&JsonView::boolean)); }

  int64_t integer(std::string_view key, int64_t least = 0, int64_t most = kLargestNumber) const {
    return read(key, [&](JsonView value) { return within(value.integer(), least, most); });
  }
  double number(std::string_view key, double least = 0, double most = kLargestNumber) const {
    return read(key, [&](JsonView value) {
      if (std::isnan(value.number())) reject("it is null, where a number belongs");
      return within(value.number(), least, most);
    });
  }
  std::optional<double> number_if_present(std::string_view key) const {
    return has(key) ? std::optional(number(key)) : std::nullopt;
  }

  // The position of the member's text among `words`.
  size_t choice(std::string_view key, std::initializer_list<std::string_view> words) const {
    const std::string word = text(key);
    const auto* found = std::ranges::find(words, word);
    if (found == words.end())
      reject("{}: '{}' is none of {}", key, shortened(word, 40), join(words, ", "));
    return found - words.begin();
  }

  template <typename Number>
  static Number within(Number value, Number least, Number most) {
    if (!(value >= least && value <= most))
      reject("{} is not between {} and {}", value, least, most);
    return value;
  }

 private:
  JsonView object_;
};

// Lets a function of Fields read a value.
template <typename Read>
auto as_object(Read read) {
  return [read](JsonView value) { return read(Fields(value)); };
}

keel_id read_id(const Fields& op) {
  return {static_cast<int32_t>(op.integer("subgraph", 0, INT32_MAX)),
          static_cast<int32_t>(op.integer("index", 0, INT32_MAX))};
}

Statistics read_statistics(const Fields& fields) {
  return {fields.number("min"), fields.number("p50"),  fields.number("p90"),   fields.number("p99"),
          fields.number("max"), fields.number("mean"), fields.number("stddev")};
}

DeviceReport read_device(const Fields& device) {
  const auto usable = static_cast<size_t>(device.integer("usable_cores"));
  const auto big = static_cast<size_t>(device.integer("big_cores"));
  return {.name = device.text("name"),
          .cpu = device.text("cpu"),
          .architecture = device.text("architecture"),
          .system = device.text("system"),
          .features = device.texts("features"),
          .fast_cores = big > 0 ? std::min(big, usable) : usable};
}

Roofline read_roofline(const Fields& roofline) {
  constexpr double kLeastRate = 1e-6;
  return {.cpu = roofline.text("cpu"),
          .instruction_set = roofline.text("instruction_set"),
          .peak_gflops = roofline.number("peak_gflops", kLeastRate),
          .peak_int8_gops = roofline.number("peak_int8_gops", kLeastRate),
          .bandwidth_gbps = roofline.number("bandwidth_gbps", kLeastRate),
          .working_set_bytes = static_cast<size_t>(roofline.integer("working_set_bytes"))};
}

keel_memory_usage read_memory(const Fields& memory) {
  const auto bytes = [&](const char* key) { return static_cast<size_t>(memory.integer(key)); };
  return {.weight_bytes = bytes("weight_bytes"),
          .workspace_bytes = bytes("workspace_bytes"),
          .tensor_bytes = bytes("tensor_bytes")};
}

InputReport read_input(const Fields& input) {
  return {input.text("name"), input.integer("length"), input.boolean("is_length_fixed"),
          input.number("padding_share", 0, 1)};
}

SettingTrial read_trial(const Fields& trial) {
  return {trial.text("flag"), trial.text("value"), trial.number("speedup", 1e-6),
          trial.number_if_present("error")};
}

// True if activations or weights have 8 bits or fewer, so that the kernel can multiply integers.
bool is_narrow_integer(std::string_view tensor) {
  const std::string_view type = tensor.substr(0, tensor.find('['));
  return type == "int8" || type == "uint8" || type == "int4" || type == "uint4" || type == "int2";
}

class ProfileReader {
 public:
  ProfileReport read(const Fields& document) && {
    document.text("keel_version");
    report_.model = document.text("model");
    report_.settings = document.text("settings");
    report_.threads = static_cast<int32_t>(document.integer("threads", 1, INT32_MAX));
    report_.runs = document.integer("runs", 1);
    report_.total_ms = document.number("total_ms");
    report_.latency_ms = document.read("latency_ms", as_object(read_statistics));
    report_.memory = document.read("memory", as_object(read_memory));
    report_.operators = document.list("operators", member(&ProfileReader::read_operator));
    report_.steps = document.list("steps", member(&ProfileReader::read_step));
    document.list("allocations", member(&ProfileReader::check_allocation));
    read_optional_fields(document);
    return std::move(report_);
  }

 private:
  template <typename Result>
  std::function<Result(JsonView)> member(Result (ProfileReader::*read_object)(const Fields&)) {
    return [this, read_object](JsonView value) { return (this->*read_object)(Fields(value)); };
  }

  // An app's profile lacks some of these, and one of an early release lacks most.
  void read_optional_fields(const Fields& document) {
    report_.precision = document.text_or("precision", "full");
    report_.prepare_ms = document.number_if_present("prepare_ms");
    if (document.has("roofline"))
      report_.roofline = document.read("roofline", as_object(read_roofline));
    if (document.has("device")) {
      report_.device = document.read("device", as_object(read_device));
    } else if (report_.roofline) {
      report_.device.cpu = report_.roofline->cpu;
    }
    if (document.has("was_busy")) {
      report_.was_busy = document.boolean("was_busy");
      report_.waiting_share = document.number("waiting_share", 0, 1);
    }
    if (document.has("has_cache_folder"))
      report_.has_cache_folder = document.boolean("has_cache_folder");
    if (document.has("inputs")) report_.inputs = document.list("inputs", as_object(read_input));
    if (document.has("padding"))
      report_.padding = document.read("padding", member(&ProfileReader::read_padding));
    if (document.has("subgraphs")) {
      report_.subgraph_names = document.list(
          "subgraphs", as_object([](const Fields& subgraph) {
            return std::pair(static_cast<int32_t>(subgraph.integer("index", 0, INT32_MAX)),
                             subgraph.text("name"));
          }));
    }
    if (document.has("trials")) report_.trials = document.list("trials", as_object(read_trial));
    if (document.has("findings")) {
      report_.findings = document.list("findings", member(&ProfileReader::read_finding));
      // The runs on one thread that these rest on are not saved.
      std::erase_if(report_.findings, [](const Finding& each) { return each.kind != "threads"; });
    }
  }

  size_t position_of(keel_id id) const {
    const auto found = positions_.find(key_of(id));
    if (found == positions_.end()) reject("operator {} has not been listed", format_id(id));
    return found->second;
  }

  size_t step_position(int64_t position) const {
    if (position < 0 || std::cmp_greater_equal(position, report_.steps.size()))
      reject("there is no step {}", position);
    return position;
  }

  OperatorReport read_operator(const Fields& fields) {
    OperatorReport op{.id = read_id(fields),
                      .type = shortened(fields.text("type"), kLongestType),
                      .name = fields.text("name"),
                      .weights = fields.text_or("weights", ""),
                      .fate = static_cast<keel_fate>(
                          fields.choice("fate", {"run", "fused", "folded", "removed"})),
                      .ms = fields.number("ms")};
    if (fields.has("sources")) {
      op.sources = fields.list("sources", [&](JsonView index) {
        return position_of({op.id.subgraph, static_cast<int32_t>(Fields::within<int64_t>(
                                                index.integer(), 0, INT32_MAX))});
      });
    }
    if (!positions_.emplace(key_of(op.id), positions_.size()).second)
      reject("operator {} is listed twice", format_id(op.id));
    return op;
  }

  StepReport read_step(const Fields& fields) {
    fields.number("start_ms");
    const auto read_position = [&](const Fields& op) { return position_of(read_id(op)); };
    StepReport step{.kernel = fields.text("kernel"),
                    .backend = fields.text("backend"),
                    .reason = fields.text("reason"),
                    .executions = static_cast<uint64_t>(fields.integer("executions")),
                    .flops = static_cast<uint64_t>(fields.integer("flops")),
                    .bytes = static_cast<uint64_t>(fields.integer("bytes")),
                    .operators = fields.list("operators", as_object(read_position)),
                    .inputs = fields.texts("inputs"),
                    .outputs = fields.texts("outputs"),
                    .ms = fields.number("ms"),
                    .latency_ms = fields.read("latency_ms", as_object(read_statistics))};
    step.is_integer = std::ranges::any_of(step.inputs, is_narrow_integer);
    return step;
  }

  // Only the page shows allocations, from the document itself.
  bool check_allocation(const Fields& allocation) {
    allocation.text("name");
    allocation.integer("bytes");
    step_position(allocation.integer("first_step"));
    step_position(allocation.integer("last_step"));
    return true;
  }

  PaddingReport read_padding(const Fields& fields) {
    PaddingReport padding{.state = static_cast<keel_padding_state>(fields.choice(
                              "state", {"none", "skipped", "needs_option", "blocked"})),
                          .reason = fields.text("reason")};
    if (fields.has("mask_input"))
      padding.mask_input = fields.integer("mask_input", 0, std::ssize(report_.inputs) - 1);
    return padding;
  }

  Finding read_finding(const Fields& fields) {
    return {.kind = fields.text("kind"),
            .message = fields.text("message"),
            .action = fields.text_or("action", "Try fewer threads."),
            .flags = fields.has("flags") ? fields.texts("flags") : std::vector<std::string>(),
            .ms = fields.number("ms", -kLargestNumber),
            .speedup = fields.number_if_present("speedup"),
            .steps =
                fields.list("steps", [&](JsonView step) { return step_position(step.integer()); })};
  }

  ProfileReport report_;
  std::unordered_map<int64_t, size_t> positions_;
};

}  // namespace

ProfileReport parse_profile(std::string_view text) {
  auto document = std::make_shared<const Json>(Json::parse(text));
  expect_format(document->view(), kProfileFormat, kProfileVersion);
  ProfileReport report = ProfileReader().read(Fields(document->view()));
  report.saved = std::move(document);
  return report;
}

std::string read_profile_file(const std::string& path) {
  std::string start;
  if (is_regular_file(path)) FileStream(path, "rb").read(start, 8);
  if (start == "LITERTLM" || start.ends_with("TFL3"))
    reject("{}: it is a model and no saved profile; 'keel profile' takes a model", path);
  return read_file_within(path, kProfileLimit);
}

ProfileReport load_profile_report(const std::string& path, size_t scope_depth) {
  ProfileReport report =
      about(path, [text = read_profile_file(path)] { return parse_profile(text); });
  add_groups(report, scope_depth);
  add_findings(report, std::nullopt);
  return report;
}

}  // namespace keel::tools
