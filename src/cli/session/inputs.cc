#include "src/cli/session/inputs.h"

#include "src/cli/base/files.h"
#include "src/cli/base/text.h"
#include "src/cli/tensors/npy.h"
#include "src/cli/tensors/seeded.h"

namespace keel::cli {
namespace {

std::string list_inputs(const Runner& runner) {
  std::vector<std::string> inputs;
  for (size_t i = 0; i < runner.input_count(); ++i) {
    inputs.push_back(fmt::format("'{}' {}", printable(runner.input_info(i).name),
                                 describe_tensor(runner.input(i))));
  }
  return inputs.empty() ? "no input" : join(inputs, ", ");
}

// Reads the values of a flag of the form [NAME=]VALUE. Those without a name go to the inputs that
// remain, in order.
std::vector<std::optional<std::string>> assign_to_inputs(const Runner& runner,
                                                         const Arguments& arguments,
                                                         std::string_view flag) {
  std::vector<std::optional<std::string>> assigned(runner.input_count());
  std::vector<std::string> unnamed;
  for (const std::string& given : arguments.all(flag)) {
    const size_t equals = given.find('=');
    if (equals == given.npos || path_exists(given)) {
      unnamed.push_back(given);
      continue;
    }
    const std::string name = given.substr(0, equals);
    auto& slot = assigned[about(flag, [&] { return runner.find_input(name); })];
    if (slot) reject("{} names the input '{}' twice", flag, name);
    slot = given.substr(equals + 1);
  }
  size_t next = 0;
  for (std::string& value : unnamed) {
    while (next < assigned.size() && assigned[next]) ++next;
    if (next == assigned.size()) {
      reject("{} is given too often: the model takes {}", flag, list_inputs(runner));
    }
    assigned[next] = std::move(value);
  }
  return assigned;
}

Shape parse_shape(std::string_view text) {
  Shape shape;
  for (const std::string_view part : split(text, text.find('x') == text.npos ? ',' : 'x')) {
    shape.push_back(parse_integer(part).value_or(-1));
    if (shape.back() < 0) reject("--shape takes sizes such as 1,224,224,3, not '{}'", text);
  }
  return shape;
}

std::optional<Range> parse_range(const std::optional<std::string>& text) {
  if (!text) return std::nullopt;
  const auto parts = split(*text, ',');
  const auto least = parts.size() == 2 ? parse_number(parts[0]) : std::nullopt;
  const auto most = parts.size() == 2 ? parse_number(parts[1]) : std::nullopt;
  if (!least || !most || *least > *most) reject("--range takes LOW,HIGH, not '{}'", *text);
  return Range{*least, *most};
}

Array read_input(const Runner& runner, size_t index, const std::string& path) {
  const std::string bytes = read_file(path);
  const keel_tensor_info info = runner.input_info(index);
  return about(path, [&] {
    Array array = is_npy(bytes) ? decode_npy(bytes, info.type)
                                : Array(info.type, shape_of(runner.input(index)), bytes);
    if (array.type() != info.type) {
      reject("it holds {}, but the input '{}' takes {}", keel_type_name(array.type()), info.name,
             keel_type_name(info.type));
    }
    return array;
  });
}

}  // namespace

OptionGroup input_options() {
  return {"Inputs",
          {{"--input,-i", "[NAME=]FILE",
            "One for each input, in the model's order or by name.\n"
            "An .npy of another shape resizes the input",
            true},
           kShapeOption,
           {"--range", "[NAME=]LOW,HIGH", "Limits for the values of a seeded input", true},
           {"--seed", "N", "Seed for the inputs that have no file (default: 0)"}}};
}

void resize_inputs(Runner& runner, const Arguments& arguments) {
  const auto shapes = assign_to_inputs(runner, arguments, "--shape");
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (shapes[i]) runner.resize_input(i, parse_shape(*shapes[i]));
  }
}

std::vector<Array> load_inputs(Session& session, const Arguments& arguments, MissingInput missing) {
  Runner& runner = session.runner();
  resize_inputs(runner, arguments);
  const auto files = assign_to_inputs(runner, arguments, "--input");
  const auto ranges = assign_to_inputs(runner, arguments, "--range");
  const uint64_t seed = arguments.integer("--seed", 0);
  std::vector<Array> inputs;
  for (size_t i = 0; i < files.size(); ++i) {
    const keel_tensor_info info = runner.input_info(i);
    if (files[i]) {
      inputs.push_back(read_input(runner, i, *files[i]));
    } else if (missing == MissingInput::kSeed || arguments.has("--seed")) {
      inputs.push_back(
          seeded_input(info, shape_of(runner.input(i)), seed << 32 | i, parse_range(ranges[i])));
    } else {
      reject("the input '{}' {} is not set: give --input FILE, or --seed N for random values",
             printable(info.name), describe_tensor(runner.input(i)));
    }
  }
  return inputs;
}

void set_inputs(Runner& runner, const std::vector<Array>& inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) runner.set_input(i, inputs[i].view());
}

}  // namespace keel::cli
