#include "src/cli/common_flags.h"

#include "src/tools/common/text.h"
#include "src/tools/io/files.h"

namespace keel::cli {
namespace {

const char* disable_help() {
  static const std::string kHelp = [] {
    std::string help = "Switch optimizations off. There are:";
    for (size_t i = 0; const char* name = keel_optimization_name(i); ++i) {
      help += fmt::format("{}{}", i == 0 ? "\n" : i % 4 == 0 ? ",\n" : ", ", name);
    }
    return help;
  }();
  return kHelp.c_str();
}

Shape parse_shape(std::string_view text) {
  Shape shape;
  for (const std::string_view part : split(text, text.find('x') == text.npos ? ',' : 'x')) {
    shape.push_back(parse_integer(part).value_or(-1));
    if (shape.back() < 0) reject("--shape takes sizes such as 1,224,224,3, not '{}'", text);
  }
  return shape;
}

ValueRange parse_range(std::string_view text) {
  const auto parts = split(text, ',');
  const auto least = parts.size() == 2 ? parse_number(parts[0]) : std::nullopt;
  const auto most = parts.size() == 2 ? parse_number(parts[1]) : std::nullopt;
  if (!least || !most || *least > *most) reject("--range takes LOW,HIGH, not '{}'", text);
  return {*least, *most};
}

// Reads values of the form [NAME=]VALUE.
template <typename Value>
std::vector<ForInput<Value>> for_inputs(const Arguments::Values& given,
                                        Value (*parse)(std::string_view)) {
  std::vector<ForInput<Value>> values;
  for (const std::string& text : given) {
    const size_t equals = text.find('=');
    if (equals == text.npos || path_exists(text)) {
      values.push_back({std::nullopt, parse(text)});
    } else {
      values.push_back({text.substr(0, equals), parse(text.substr(equals + 1))});
    }
  }
  return values;
}

MediaOptions media_options(const Arguments& arguments) {
  MediaOptions options{
      .resizing = {static_cast<Fit>(arguments.choice("--resize", {"stretch", "crop", "pad"})),
                   static_cast<ResamplingFilter>(
                       arguments.choice("--filter", {"bilinear", "bicubic", "nearest"})),
                   arguments.number("--crop", 1, 0.01)},
      .is_fit_chosen = arguments.has("--resize"),
      .is_bgr = arguments.flag("--bgr"),
      .mean = arguments.numbers("--mean"),
      .deviation = arguments.numbers("--std"),
      .sample_rate = static_cast<int>(arguments.integer("--sample-rate", 0, 1, 1 << 24))};
  if (options.resizing.crop > 1)
    reject("--crop takes a share of at most 1, not {}", options.resizing.crop);
  if (arguments.has("--pad-value"))
    options.padding = static_cast<int>(arguments.integer("--pad-value", 0, 0, 255));
  if (arguments.has("--layout"))
    options.is_channels_first = arguments.choice("--layout", {"nhwc", "nchw"}) == 1;
  return options;
}

}  // namespace

OptionGroup runner_flags() {
  return {"Running",
          {{"--signature", "KEY", "The signature to run (default: subgraph 0)"},
           kSectionOption,
           {"--threads", "N", "Threads for one run (default: big cores, up to four; eval: 1)"},
           {"--kernels", "KIND",
            "auto: the fastest for each operator (default)\n"
            "keel: Keel's own, also on a CPU where they were never measured\n"
            "xnnpack: Keel's own only where XNNPACK cannot serve\n"
            "reference: plain kernels and no passes"},
           {"--precision", "KIND",
            "full: as the model declares (default)\n"
            "float16: for float layers, where the CPU has it\n"
            "bfloat16: for float products, where the CPU has it\n"
            "dynamic-int8: quantize the weights of float products\n"
            "tuned: layer by layer, as keel tune --max-error stored it"},
           {"--skip-padding", "INPUT",
            "The mask input, by name or index. Results at masked positions\n"
            "are not needed, and become zeros"},
           {"--override", "[SHAPE:]NAME=VALUE,...",
            "Kernel parameters, for the steps of one shape key or for all", true},
           {"--disable", "NAME,...", disable_help(), true},
           {"--instruction-set", "NAME",
            "Use none above sse2, sse4, avx, avx2 or avx512; on Arm, neon, dotprod, i8mm or sme"},
           {"--timeout", "SECONDS", "Fail a run that takes longer"},
           {"--memory-limit", "SIZE", "Fail if tensors or variables need more, such as 64M"},
           {"--cache-dir", "DIR", "Where to keep packed weights and tuning records"},
           {"--cache-budget", "SIZE", "The most that the cache may hold (default: 2G)"}}};
}

SessionOptions session_options(const Arguments& arguments) {
  SessionOptions options{
      .model_path = arguments.required("MODEL"),
      .section = arguments.text_if_given("--section"),
      .cache_dir = arguments.text_if_given("--cache-dir"),
      .cache_budget_bytes = arguments.byte_count("--cache-budget"),
      .signature = arguments.text_if_given("--signature"),
      .threads = static_cast<int32_t>(arguments.integer("--threads", 0, 0, 1024)),
      .kernels = static_cast<keel_kernels>(
          arguments.choice("--kernels", {"auto", "xnnpack", "reference", "keel"})),
      .precision = static_cast<keel_precision>(arguments.choice(
          "--precision", {"full", "bfloat16", "dynamic-int8", "float16", "tuned"})),
      .skip_padding = arguments.text_if_given("--skip-padding"),
      .disabled_optimizations = join(arguments.all("--disable"), ","),
      .memory_limit = arguments.byte_count("--memory-limit"),
      .timeout_seconds = arguments.number("--timeout", 0)};
  for (const std::string& text : arguments.all("--override")) {
    const size_t colon = text.rfind(':');
    options.overrides.push_back(
        colon == text.npos ? KernelOverride{"*", text}
                           : KernelOverride{text.substr(0, colon), text.substr(colon + 1)});
  }
  return options;
}

OptionGroup input_flags() {
  return {"Inputs",
          {{"--input,-i", "[NAME=]FILE",
            "One for each input, in the model's order or by name:\n"
            ".npy, .npz, JPEG, PNG, BMP, WAV or raw bytes.\n"
            "An array of another shape resizes the input",
            true},
           {"--convert", nullptr, "Convert or quantize an array of another type"},
           kShapeOption,
           {"--range", "[NAME=]LOW,HIGH", "Limits for the values of a seeded input", true},
           {"--seed", "N", "Seed for the inputs that have no file (default: 0)"}}};
}

OptionGroup media_flags() {
  return {"Pictures and sound",
          {{"--resize", "MODE", "stretch (default), crop or pad"},
           {"--crop", "SHARE", "First keep this much of each side, such as 0.875"},
           {"--pad-value", "N", "The grey of the padding, from 0 (default) to 255"},
           {"--filter", "NAME", "bilinear (default), bicubic or nearest"},
           {"--layout", "ORDER", "nhwc or nchw (default: from the input's shape)"},
           {"--bgr", nullptr, "Put blue first"},
           {"--mean", "M[,M,M]", "Subtract this from pixels (0 to 255) or samples (-1 to 1)"},
           {"--std", "S[,S,S]", "Then divide by this (default for both: the model's metadata)"},
           {"--sample-rate", "HZ", "Resample sound (default: the model's metadata)"}}};
}

InputOptions input_options(const Arguments& arguments, bool needs_seed_flag) {
  InputOptions options{
      .files = for_inputs<std::string>(arguments.all("--input"),
                                       [](std::string_view path) { return std::string(path); }),
      .shapes = for_inputs(arguments.all("--shape"), parse_shape),
      .ranges = for_inputs(arguments.all("--range"), parse_range),
      .may_convert = arguments.flag("--convert"),
      .media = media_options(arguments)};
  if (!needs_seed_flag || arguments.has("--seed")) options.seed = arguments.integer("--seed", 0);
  return options;
}

OptionGroup schedule_flags() {
  return {"Measuring",
          {{"--runs", "N", "Runs to measure (default: 50, or as many as fit in 5 seconds)"},
           {"--warmup", "N", "Runs to discard after the first (default: 1)"},
           {"--min-time", "SECONDS", "Go on past --runs until this much time has passed"},
           {"--max-time", "SECONDS", "Stop short of --runs once this much time has passed"}}};
}

ProfileOptions profile_options(const Arguments& arguments) {
  Schedule schedule{.min_seconds = arguments.number("--min-time", 0),
                    .warmup_runs = static_cast<size_t>(arguments.integer("--warmup", 1)),
                    .warmup_seconds = arguments.number("--warmup_min_secs", 0)};
  if (arguments.has("--runs")) schedule.runs = arguments.integer("--runs", 0, 1);
  if (arguments.has("--max-time")) schedule.max_seconds = arguments.number("--max-time", 0);
  std::vector<std::string> settings;
  for (const char* flag : kResultFlags) {
    if (arguments.has(flag)) settings.push_back(flag + (" " + join(arguments.all(flag), ",")));
  }
  return {.schedule = schedule,
          .scope_depth = static_cast<size_t>(arguments.integer("--scope-depth", 0, 1)),
          .is_quick = arguments.flag("--quick"),
          .settings = join(settings, " ")};
}

OptionGroup trace_flags() {
  return {"Tracing",
          {{"--trace", "FILE", "Write a trace that ui.perfetto.dev opens"},
           {"--trace-tree", nullptr, "Print zones as they begin and end, on standard error"},
           {"--trace-runs", "N", "End the trace after this many runs (default: 3)"}}};
}

}  // namespace keel::cli
