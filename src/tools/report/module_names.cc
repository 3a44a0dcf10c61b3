// PyTorch's converter names a tensor after the modules that were being called, outermost first,
// each as its class and its attribute:
// "app.Net/app.Block_0/torch.nn.modules.linear.Linear_dense;2". A name lists all that the converter
// merged into the operator, with semicolons between.
#include "src/tools/report/module_names.h"

#include <algorithm>

#include "src/tools/common/text.h"

namespace keel::tools {
namespace {

constexpr size_t kMostParts = 24;
constexpr size_t kLongestPart = 100;

bool is_digit(char each) { return each >= '0' && each <= '9'; }
bool is_upper(char each) { return each >= 'A' && each <= 'Z'; }
bool is_lower(char each) { return each >= 'a' && each <= 'z'; }
bool is_alphanumeric(char each) { return is_digit(each) || is_upper(each) || is_lower(each); }
bool is_index(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, is_digit);
}

struct ModuleCall {
  std::string_view class_name;  // Empty if the text is no call.
  std::string_view attribute;   // Empty for the outermost.
};

// The class is the first dotted piece that begins with a capital and has an attribute, or the last.
ModuleCall parse_call(std::string_view text) {
  for (size_t dot = text.find('.'); dot != text.npos; dot = text.find('.', dot + 1)) {
    const size_t start = text.find_first_not_of('_', dot + 1);
    if (start == text.npos || !is_upper(text[start])) continue;
    const size_t end = text.find_first_of("._", start);
    if (end == text.npos) return {text.substr(start)};
    if (text[end] == '_') return {text.substr(start, end - start), text.substr(end + 1)};
  }
  return {};
}

bool is_from_pytorch(std::string_view name) {
  const std::string_view outermost = name.substr(0, name.find('/'));
  const auto may_be_in_class = [](char each) {
    return is_alphanumeric(each) || each == '.' || each == '_';
  };
  return std::ranges::all_of(outermost, may_be_in_class) &&
         !parse_call(outermost).class_name.empty();
}

// The file lacks the name of a ModuleList, so the last word of an item's class stands in for it.
std::string list_name(std::string_view class_name) {
  size_t start = 0;
  for (size_t i = 1; i + 1 < class_name.size(); ++i) {
    if (is_upper(class_name[i]) && is_lower(class_name[i + 1])) start = i;
  }
  return lower_case(class_name.substr(start));
}

void add_part(ModulePath& module, std::string_view part) {
  if (!part.empty() && module.parts.size() < kMostParts)
    module.parts.push_back(shortened(part, kLongestPart));
}

ModulePath pytorch_module(std::string_view name) {
  ModulePath module{.is_pytorch = true};
  const std::vector<std::string_view> calls = split(name, '/');
  for (size_t i = 1; i < calls.size(); ++i) {
    const auto [class_name, attribute] = parse_call(calls[i]);
    if (is_index(attribute) && !calls[i - 1].starts_with("torch.nn.modules.container.")) {
      add_part(module, fmt::format("{}.{}", list_name(class_name), attribute));
    } else {
      add_part(module, attribute.empty() ? calls[i] : attribute);
    }
  }
  return module;
}

// A layer's name also lists the normalization before it and the activation after it.
std::optional<ModulePath> find_pytorch_module(std::string_view names, bool has_weights) {
  if (names.find_first_of("/;") == names.npos) return std::nullopt;
  std::vector<std::string_view> merged = split(names, ';');
  if (!is_from_pytorch(merged[0])) return std::nullopt;
  const auto layer = std::ranges::find_if(merged, [](std::string_view name) {
    const std::string_view innermost = parse_call(name.substr(name.rfind('/') + 1)).class_name;
    return innermost.find("Conv") != innermost.npos || innermost.find("Linear") != innermost.npos;
  });
  return pytorch_module(has_weights && layer != merged.end() ? *layer : merged[0]);
}

ModulePath folders_of(std::string_view names) {
  ModulePath module;
  const std::vector<std::string_view> parts = split(names.substr(0, names.find(';')), '/');
  for (size_t i = 0; i + 1 < parts.size(); ++i) add_part(module, parts[i]);
  return module;
}

// An export often wraps the model in a module whose one child holds everything.
void drop_wrapper(std::vector<ModulePath>& modules) {
  const auto is_nested = [](const ModulePath& each) {
    return each.is_pytorch && each.parts.size() > 1;
  };
  const auto nested = std::ranges::find_if(modules, is_nested);
  if (nested == modules.end()) return;
  const std::string wrapper = nested->parts[0];
  const auto is_named = [](const ModulePath& each) {
    return each.is_pytorch && !each.parts.empty();
  };
  for (const ModulePath& each : modules) {
    if (is_named(each) && each.parts[0] != wrapper) return;
  }
  for (ModulePath& each : modules) {
    if (is_named(each)) each.parts.erase(each.parts.begin());
  }
}

}  // namespace

std::vector<ModulePath> find_modules(std::span<const NamedOperator> operators) {
  std::vector<ModulePath> modules;
  modules.reserve(operators.size());
  for (const NamedOperator& op : operators) {
    const bool has_weights = is_layer_with_weights(op.type);
    std::optional<ModulePath> module = find_pytorch_module(op.name, has_weights);
    // The converter renames a model's outputs, and gives its own operators plain names.
    if (!module) module = find_pytorch_module(op.weights, has_weights);
    if (!module && !has_weights && op.source && modules[*op.source].is_pytorch)
      module = modules[*op.source];
    modules.push_back(module ? std::move(*module) : folders_of(op.name));
  }
  drop_wrapper(modules);
  return modules;
}

std::string display_name(const ModulePath& module, std::string_view name) {
  if (!module.is_pytorch) return std::string(name);
  return module.parts.empty() ? "(top level)" : join(module.parts, ".");
}

std::string without_indices(std::string_view part) {
  std::string pattern;
  while (!part.empty()) {
    const size_t length = std::ranges::find_if_not(part, is_alphanumeric) - part.begin();
    const std::string_view word = part.substr(0, std::max<size_t>(length, 1));
    pattern += is_index(word) ? "*" : word;
    part.remove_prefix(word.size());
  }
  return pattern;
}

bool is_layer_with_weights(std::string_view type) {
  return type == "FULLY_CONNECTED" || type.find("CONV") != type.npos;
}

}  // namespace keel::tools
