#include "src/tools/tasks/heads/outline.h"

#include <algorithm>
#include <map>
#include <utility>

#include "src/tools/common/text.h"
#include "src/tools/io/numbers.h"
#include "src/tools/session/metadata.h"
#include "src/tools/session/yolo_description.h"

namespace keel::tools {
namespace {

Shape declared_shape(const keel_tensor_info& info) { return {info.shape, info.shape + info.rank}; }

bool only_passes_on(const Model& model, int32_t subgraph, const keel_operator_info& op) {
  constexpr std::string_view kTypes[] = {"RESHAPE",   "SQUEEZE",         "EXPAND_DIMS",
                                         "TRANSPOSE", "QUANTIZE",        "DEQUANTIZE",
                                         "CAST",      "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"};
  const bool adds_bias = std::string_view(op.type) == "ADD" && op.input_count == 2 &&
                         op.inputs[1] >= 0 && model.tensor({subgraph, op.inputs[1]}).is_constant;
  return adds_bias || std::ranges::count(kTypes, op.type) > 0;
}

// Operators come after those that they read, so one walk backwards finds every output's.
void find_producers(const Model& model, const Runner& runner, std::vector<OutputOutline>& outputs) {
  const int32_t subgraph = runner.output_info(0).id.subgraph;
  std::multimap<int32_t, size_t> sought;  // A tensor, and the output that is made of it.
  for (size_t i = 0; i < outputs.size(); ++i) sought.emplace(runner.output_info(i).id.index, i);
  auto index = static_cast<int32_t>(model.subgraph(subgraph).operator_count);
  while (index-- > 0 && !sought.empty()) {
    const keel_operator_info op = model.op({subgraph, index});
    if (op.input_count == 0 || op.inputs[0] < 0) continue;
    for (size_t port = 0; port < op.output_count; ++port) {
      while (op.outputs[port] != op.inputs[0] && sought.contains(op.outputs[port])) {
        const size_t output = sought.extract(op.outputs[port]).mapped();
        if (only_passes_on(model, subgraph, op)) {
          sought.emplace(op.inputs[0], output);
          continue;
        }
        outputs[output].producer = op.type;
        outputs[output].producer_port = port;
        outputs[output].producer_input = declared_shape(model.tensor({subgraph, op.inputs[0]}));
      }
    }
  }
}

// A file that cannot be read is reported when the labels are loaded.
size_t count_labels(const Session& session, const LabelOptions& options) {
  Observer silent;
  try {
    const Labels labels = load_open_labels(session, options, /*skips_background=*/false, silent);
    return labels.has_names() ? labels.size() : 0;
  } catch (const Error&) {
    return 0;
  }
}

}  // namespace

std::optional<PictureSize> picture_size(const Shape& shape) {
  const auto are_channels = [](int64_t count) { return count == 1 || count == 3 || count == 4; };
  if (shape.size() != 4 || shape[0] != 1 || std::ranges::count(shape, 0) > 0) return std::nullopt;
  if (are_channels(shape[3])) return PictureSize{shape[2], shape[1]};
  if (are_channels(shape[1])) return PictureSize{shape[3], shape[2]};
  return std::nullopt;
}

ModelOutline outline_model(const Session& session, const TaskOptions& options, ShapeSource source) {
  const Runner& runner = session.runner();
  const bool is_declared = source == ShapeSource::kFile;
  ModelOutline outline{.options = options};
  for (size_t i = 0; i < runner.input_count(); ++i) {
    const keel_tensor_info info = runner.input_info(i);
    const Shape shape = is_declared ? declared_shape(info) : shape_of(runner.input(i));
    if (!outline.picture) outline.picture = picture_size(shape);
    const bool holds_ids = info.type == KEEL_INT32 || info.type == KEEL_INT64;
    if (!outline.tokens && holds_ids && shape.size() == 2) outline.tokens = shape;
  }
  const auto metadata = output_metadata(session.model(), runner, session.observer());
  outline.main_output = scores_output(session, options.labels);
  // --scores may name an intermediate tensor.
  const size_t own_count = runner.output_count() - options.extra_output_count;
  const size_t count = outline.main_output < own_count ? own_count : runner.output_count();
  for (size_t i = 0; i < count; ++i) {
    const keel_tensor_info info = runner.output_info(i);
    const Shape shape = is_declared ? declared_shape(info) : shape_of(runner.output(i));
    outline.outputs.push_back(
        {.name = lower_case(info.name),
         .type = fmt::format("{}[{}]", keel_type_name(info.type), join(shape, ",")),
         .shape = shape,
         .is_real = is_numeric(info.type) && !is_complex(info.type),
         .is_whole = is_integer(info.type) && !is_quantized(info),
         .has_axis_labels = !metadata[i].axis_labels.empty(),
         .has_value_labels = !metadata[i].value_labels.empty()});
  }
  if (outline.outputs.empty()) return outline;
  find_producers(session.model(), runner, outline.outputs);
  if (!outline.picture && !outline.tokens) return outline;
  outline.label_count = count_labels(session, options.labels);
  if (const std::string text = bundled_yolo_description(session); !text.empty()) {
    outline.yolo_task = yolo_values(text, "task")[0];
    const std::vector<std::string> keypoint_shape = yolo_values(text, "kpt_shape");
    if (keypoint_shape.size() == 2 && keypoint_shape[1] == "2") outline.yolo_keypoint_size = 2;
  }
  return outline;
}

}  // namespace keel::tools
