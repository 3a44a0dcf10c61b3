#include "src/tuning/parameter_table.h"

#include "src/tuning/shape_key.h"

namespace keel::core {

ParameterTable::ParameterTable(ParametersByShape tuned, std::span<const keel_override> overrides)
    : by_shape_(std::move(tuned)) {
  for (const keel_override& each : overrides) {
    require_argument(each.shape_key != nullptr && each.parameters != nullptr,
                     "an override lacks its shape or its parameters");
    const Parameters given = Parameters::parse(each.parameters);
    const std::string_view shape = each.shape_key;
    if (shape == "*") {
      for_others_ = for_others_.with(given);
      for (auto& [key, parameters] : by_shape_) parameters = parameters.with(given);
      continue;
    }
    require_argument(shape.find(") -> ") != shape.npos, Quoted{shape},
                     " is neither * nor the shape key of a step");
    Parameters& parameters = by_shape_.try_emplace(each.shape_key, for_others_).first->second;
    parameters = parameters.with(given);
  }
}

Parameters ParameterTable::find(const NodeView& node) const {
  if (by_shape_.empty()) return for_others_;
  const auto found = by_shape_.find(shape_key(node));
  return found != by_shape_.end() ? found->second : for_others_;
}

}  // namespace keel::core
