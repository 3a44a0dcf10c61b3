#include "src/tools/check/matrix.h"

#include <algorithm>

#include "src/tools/common/failure.h"
#include "src/tools/common/text.h"
#include "src/tools/io/formats/json.h"

namespace keel::tools {
namespace {

std::string optional_text(JsonView object, std::string_view key) {
  return object.has(key) ? object[key].text() : "";
}

void read_constraints(JsonView constraints, MatrixEntry& entry) {
  if (!constraints.is_object()) reject("the constraints are not an object");
  for (const std::string& name : constraints.keys()) {
    const JsonView value = constraints[name];
    if (name == "dynamic_shape") {
      entry.dynamic_shape = value.boolean();
    } else if (name == "rank" || name == "min_rank" || name == "max_rank") {
      if (name != "max_rank") entry.min_rank = std::max(entry.min_rank, value.integer());
      if (name != "min_rank") entry.max_rank = std::min(entry.max_rank, value.integer());
    } else {
      entry.has_unknown_constraint = true;
    }
  }
}

MatrixEntry read_entry(JsonView fields, size_t position) {
  MatrixEntry entry{.position = position,
                    .status = lower_case(fields["status"].text()),
                    .conditions = optional_text(fields, "conditions")};
  if (fields.has("dtypes")) {
    for (const JsonView type : fields["dtypes"].items())
      entry.types.push_back(lower_case(type.text()));
  }
  if (fields.has("constraints")) read_constraints(fields["constraints"], entry);
  if (fields.has("rewrite_hints")) {
    for (const JsonView hint : fields["rewrite_hints"].items()) {
      entry.hints.push_back({optional_text(hint, "symptom"), optional_text(hint, "rewrite"),
                             optional_text(hint, "expected_effect")});
    }
  }
  return entry;
}

}  // namespace

bool has_dynamic_shape(const keel_tensor_info& tensor) {
  return tensor.shape_signature != nullptr &&
         std::any_of(tensor.shape_signature, tensor.shape_signature + tensor.rank,
                     [](int32_t size) { return size < 0; });
}

bool MatrixEntry::covers(const keel_tensor_info& tensor) const {
  const bool is_dynamic = has_dynamic_shape(tensor);
  const auto rank = static_cast<int64_t>(tensor.rank);
  return (types.empty() || std::ranges::find(types, keel_type_name(tensor.type)) != types.end()) &&
         rank >= min_rank && rank <= max_rank && dynamic_shape.value_or(is_dynamic) == is_dynamic;
}

CompatibilityMatrix parse_matrix(std::string_view text) {
  const Json document = Json::parse(text);
  const JsonView root = document.view();
  if (const std::string version = optional_text(root, "schema_version");
      !version.empty() && !(version + ".").starts_with("1.")) {
    reject("schema version {}; this Keel reads version 1", version);
  }
  CompatibilityMatrix matrix{.backend = optional_text(root, "backend")};
  const std::vector<JsonView> entries = root["entries"].items();
  for (size_t i = 0; i < entries.size(); ++i) {
    about(fmt::format("entry {}", i),
          [&] { matrix.entries.emplace(entries[i]["op"].text(), read_entry(entries[i], i)); });
  }
  return matrix;
}

}  // namespace keel::tools
