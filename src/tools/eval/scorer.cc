#include "src/tools/eval/scorer.h"

#include <algorithm>

#include "src/tools/common/failure.h"
#include "src/tools/common/text.h"
#include "src/tools/eval/data/coco_file.h"
#include "src/tools/eval/judges/judge.h"
#include "src/tools/tasks/skeleton.h"

namespace keel::tools {
namespace {

constexpr const char* kAssumed = "assumed; see --task";

// Where the model leaves its task unclear, the form of the data decides.
Decoder decoder_for(Session& session, const EvaluationOptions& options) {
  resize_inputs(session.runner(), options.inputs);
  session.runner().prepare();
  TaskOptions task = options.task;
  task.is_for_scoring = true;
  Decoder recognized(session, task);
  if (recognized.task() != Task::kUnknown) return recognized;
  task.task = task_of_data(options.data);
  task.task_source = "as the data suggests; see --task";
  if (task.task && fits_model(session, task)) return {session, task};
  if (is_coco_file(options.data.path)) reject("{}", recognized.describe());
  task.task = Task::kClassification;
  task.task_source = kAssumed;
  return {session, task};
}

InputOptions with_convention_of(const Decoder& decoder, InputOptions inputs) {
  inputs.media.convention = decoder.head().convention;
  return inputs;
}

std::vector<double> sigmas_for(const Head& head, const std::vector<double>& given) {
  const size_t count = head.keypoint_count;
  if (count == 0 || (given.empty() && count != kCocoKeypointCount)) return {};
  if (given.empty()) return coco_keypoint_sigmas();
  if ((given.size() != 1 && given.size() != count) || std::ranges::min(given) <= 0) {
    reject("--keypoint-sigmas takes one positive number, or one for each of the {}",
           counted(count, "keypoint"));
  }
  return given.size() == 1 ? std::vector(count, given[0]) : given;
}

// Without the path that the report gives beside it anyway.
std::string reason_for(const Error& error, const Sample& sample) {
  std::string reason = error.what();
  if (const size_t found = reason.find(sample.path + ": "); found != reason.npos) {
    reason.erase(0, found + sample.path.size() + 2);
  }
  return reason;
}

}  // namespace

bool is_classification_assumed(const Decoder& decoder) {
  return std::string_view(decoder.options().task_source) == kAssumed;
}

Scorer::Scorer(Session& session, const EvaluationOptions& options)
    : options_(options),
      decoder_(decoder_for(session, options)),
      loader_(session, with_convention_of(decoder_, options.inputs), /*takes_samples=*/true),
      dataset_(open_dataset({options.data, decoder_.task(), decoder_.labels(),
                             decoder_.head().keypoint_count, session.observer()})),
      sigmas_(sigmas_for(decoder_.head(), options.keypoint_sigmas)) {
  if (decoder_.task() != Task::kKeypoints || !sigmas_.empty()) return;
  dataset_.visit([&](const Sample& first) {
    if (!first.annotations) return false;
    reject("COCO's tolerances are for 17 keypoints, and the model has {}; give --keypoint-sigmas",
           decoder_.head().keypoint_count);
  });
}

ScoredSample Scorer::score(Session& session, int64_t position, const Sample& sample) const {
  try {
    return run_and_judge(session, position, sample);
  } catch (const Error& error) {
    const keel_status status = error.status();
    if (status != KEEL_INVALID_ARGUMENT && status != KEEL_IO_ERROR && status != KEEL_RUN_FAILED)
      throw;
    // Ctrl-C also stops whatever is writing the file, and a checkpoint would skip it for good.
    session.observer().throw_if_stopped();
    return {{.skipped_count = 1, .skipped = {{position, sample.name, reason_for(error, sample)}}}};
  }
}

ScoredSample Scorer::run_and_judge(Session& session, int64_t position, const Sample& sample) const {
  Runner& runner = session.runner();
  runner.reset();  // No sample may depend on those that this worker happened to run before.
  const std::optional<SourcePicture> picture = loader_.set_sample(runner, sample.path);
  runner.prepare();
  EvaluationResults results{.scored = 1};
  results.latency_ms.add(session.run());

  SampleRun run{session, decoder_, sample, position};
  std::optional<ClassMap> mask;
  if (!sample.mask.empty()) {
    mask = read_mask(sample.mask, decoder_.labels(), options_.ignored_value, session.observer());
  }
  // An array stands for all of the picture that was annotated.
  if (picture) {
    run.placement = picture->placement;
  } else if (mask) {
    run.placement = whole_picture(mask->width, mask->height);
  } else if (const auto& stated = sample.annotations;
             stated && stated->width > 0 && stated->height > 0) {
    run.placement = whole_picture(stated->width, stated->height);
  }
  Answer answer = decoder_.decode(session, run.placement);
  if (answer.task == Task::kClassification && answer.values.size() == 1 && sample.label) {
    session.observer().note_once(
        "the model gives one score, which is taken for the probability of class 1");
    answer.values.insert(answer.values.begin(), 1 - answer.values[0]);
  }
  if (sample.label) judge_class(run, answer, options_.task.labels.scores.has_value(), results);
  if (sample.annotations) judge_objects(run, answer, dataset_.categories, sigmas_, results);
  if (mask) judge_mask(run, answer, *mask, results);
  if (answer.task == Task::kTokenClassification) judge_tokens(run, answer, results);
  if (!sample.reference.empty()) judge_references(run, results);
  return {std::move(results),
          options_.predictions.empty() ? "" : describe_prediction(sample, answer)};
}

std::string Scorer::describe_prediction(const Sample& sample, const Answer& answer) const {
  constexpr int kVersion = 1;
  const Labels& labels = decoder_.labels();
  Json line = Json::object({{"version", kVersion}, {"file", sample.name}});
  if (sample.annotations && sample.annotations->id)
    line.set("image_id", to_json(*sample.annotations->id));
  add_to_json(answer, labels, line);
  if (answer.task == Task::kSegmentation) line.set("mask", to_json(answer.mask));
  if (answer.task == Task::kClassification && answer.values.size() != labels.size()) {
    line.set("values", Json::array(answer.values));
  }
  if (dataset_.categories.empty()) return line.dump();
  line.set("detections", Json::array(answer.objects, [&](const Detection& each) {
             const auto category = dataset_.categories.find(each.label);
             const bool is_annotated = category != dataset_.categories.end();
             return std::move(
                 to_json(each, labels.name(each.label))
                     .set("category_id", is_annotated ? to_json(category->second) : Json()));
           }));
  return line.dump();
}

}  // namespace keel::tools
