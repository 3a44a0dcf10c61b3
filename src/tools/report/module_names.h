// From the tensor names that converters write to the modules that a model's author knows.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace keel::tools {

struct NamedOperator {
  std::string_view type;
  std::string_view name;
  std::string_view weights;      // The name of its weights, if it has any.
  std::optional<size_t> source;  // The position of an earlier operator whose output it reads.
};

// {"bert", "encoder", "layer.1", "output", "dense"}, or {"model", "block_1"} for the name
// "model/block_1/Conv2D". An operator outside any module has no parts.
struct ModulePath {
  std::vector<std::string> parts;
  bool is_pytorch = false;

  std::string_view separator() const { return is_pytorch ? "." : "/"; }
};

// One for each operator.
std::vector<ModulePath> find_modules(std::span<const NamedOperator> operators);

// The dotted path for a module of PyTorch, whose tensor names are unreadable. Otherwise the name.
std::string display_name(const ModulePath& module, std::string_view name);

// "layer.*" for "layer.11", and "block_*_add" for "block_4_add". "fc1" stays as it is.
std::string without_indices(std::string_view part);

// Convolutions, and products with a weight matrix.
bool is_layer_with_weights(std::string_view type);

}  // namespace keel::tools
