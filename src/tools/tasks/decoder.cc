#include "src/tools/tasks/decoder.h"

#include <algorithm>
#include <cmath>

#include "src/tools/common/failure.h"
#include "src/tools/io/numbers.h"
#include "src/tools/tasks/skeleton.h"

namespace keel::tools {
namespace {

Labels labels_for(const Head& head, const Session& session, const LabelOptions& options) {
  if (head.task == Task::kUnknown || head.task == Task::kEmbedding) return Labels({});
  if (head.class_count == 0) {
    return load_open_labels(session, options, /*skips_background=*/finds_objects(head.task),
                            session.observer());
  }
  Labels labels = load_labels(session, options, head.output, head.class_count);
  const bool finds_people =
      head.class_count == 1 && !skeleton_of(head.keypoint_count).names.empty();
  return !labels.has_names() && finds_people ? Labels({"person"}) : labels;
}

std::optional<Head> head_if_any(const Session& session, const TaskOptions& options,
                                ShapeSource source) {
  try {
    return recognize_head(outline_model(session, options, source));
  } catch (const Error&) {
    return std::nullopt;
  }
}

PictureSize input_size(const Runner& runner) {
  for (size_t i = 0; i < runner.input_count(); ++i) {
    if (const auto size = picture_size(shape_of(runner.input(i)))) return *size;
  }
  return {1, 1};
}

bool is_finite(const Detection& object) {
  const Box& box = object.box;
  double sum = object.score + box.x + box.y + box.width + box.height;
  for (const Keypoint& each : object.keypoints) sum += each.x + each.y + each.score;
  return std::isfinite(sum);
}

// From shares of the input to pixels of the picture, at whose edges a box ends.
void move_to_picture(Detection& object, const Placement& placement) {
  const Box& view = placement.view;
  const auto across = [&](double share) { return view.x + share * view.width; };
  const auto down = [&](double share) { return view.y + share * view.height; };
  const Box& box = object.box;
  const double left = std::clamp<double>(across(box.x), 0, placement.width);
  const double top = std::clamp<double>(down(box.y), 0, placement.height);
  const double right = std::clamp<double>(across(box.x + box.width), left, placement.width);
  const double bottom = std::clamp<double>(down(box.y + box.height), top, placement.height);
  object.box = {left, top, right - left, bottom - top};
  for (Keypoint& each : object.keypoints) each = {across(each.x), down(each.y), each.score};
}

}  // namespace

InputOptions with_picture_convention(InputOptions inputs, const Session& session,
                                     const TaskOptions& options) {
  // The declared shapes may be placeholders, so only the Decoder reports a task that does not fit.
  const std::optional<Head> head = head_if_any(session, options, ShapeSource::kFile);
  if (head) inputs.media.convention = head->convention;
  return inputs;
}

bool fits_model(const Session& session, const TaskOptions& options) {
  return head_if_any(session, options, ShapeSource::kRunner).has_value();
}

Decoder::Decoder(const Session& session, TaskOptions options)
    : options_(std::move(options)),
      head_(recognize_head(outline_model(session, options_, ShapeSource::kRunner))),
      labels_(labels_for(head_, session, options_.labels)) {}

std::string Decoder::describe() const {
  if (task() == Task::kUnknown) return "the task is unclear: " + head_.description;
  return fmt::format("the task is {}: {} ({})", task_name(task()), head_.description,
                     options_.task ? options_.task_source : "recognised; see --task");
}

double Decoder::min_score() const {
  return options_.min_score.value_or(options_.is_for_scoring ? head_.scored_min_score
                                                             : head_.shown_min_score);
}

Answer Decoder::decode(const Session& session, const std::optional<Placement>& placement) const {
  return decode(session, placement, nullptr);
}

Answer Decoder::decode_reference(const Session& session, const RealTensor& expected) const {
  return decode(session, std::nullopt, &expected);
}

std::optional<RealTokens> Decoder::real_tokens(const Session& session) const {
  return find_real_tokens(session, options_, task());
}

Answer Decoder::decode(const Session& session, const std::optional<Placement>& placement,
                       const RealTensor* expected) const {
  if (task() == Task::kUnknown) return {};
  const Runner& runner = session.runner();
  const auto output = [&](size_t index) {
    if (expected != nullptr && index == head_.output) return *expected;
    const TensorView tensor = runner.output(index);
    return RealTensor{shape_of(tensor), real_values(tensor, runner.output_info(index))};
  };
  const PictureSize size = input_size(runner);
  Answer answer =
      head_.decode({output, size, min_score(), options_.nms_iou.value_or(head_.nms_iou)});
  answer.task = task();
  const Placement where = placement.value_or(
      whole_picture(static_cast<int>(size.width), static_cast<int>(size.height)));
  if (placement || finds_objects(task()) || task() == Task::kSegmentation) {
    answer.width = where.width;
    answer.height = where.height;
  }
  // Scores are kept as floats for scoring, and so are the same in saved predictions.
  for (Detection& object : answer.objects) object.score = static_cast<float>(object.score);
  std::erase_if(answer.objects, [&](const Detection& each) {
    return !is_finite(each) || each.score < min_score();
  });
  std::ranges::stable_sort(answer.objects, std::greater(), &Detection::score);
  for (Detection& object : answer.objects) move_to_picture(object, where);
  if (task() == Task::kSegmentation) answer.mask = project(answer.mask, where);
  const auto real = task() == Task::kTokenClassification ? real_tokens(session) : std::nullopt;
  if (real && real->is_real.size() == answer.tokens.size()) {
    std::erase_if(answer.tokens,
                  [&](const TokenClass& each) { return !real->is_real[each.position]; });
  }
  return answer;
}

}  // namespace keel::tools
