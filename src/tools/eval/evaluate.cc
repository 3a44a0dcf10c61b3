#include "src/tools/eval/evaluate.h"

#include <xxhash.h>

#include <algorithm>
#include <utility>

#include "src/tools/common/failure.h"
#include "src/tools/common/stopwatch.h"
#include "src/tools/eval/prediction_file.h"
#include "src/tools/eval/scoring_pool.h"
#include "src/tools/io/files.h"

namespace keel::tools {
namespace {

constexpr double kCheckpointPeriodMs = 2000;
// A checkpoint grows with the detections, and saving it must stay a small part of the work.
constexpr double kPeriodOverSaving = 20;

// cat/1.jpg has its reference in cat/1.npy or cat/1.npz.
std::string reference_in(const std::string& folder, const std::string& name) {
  const std::string stem = folder + "/" + without_extension(name);
  return stem + (path_exists(stem + ".npz") ? ".npz" : ".npy");
}

void visit_samples(const EvaluationOptions& options, const Dataset& dataset,
                   const std::function<void(int64_t position, Sample)>& visit) {
  int64_t position = 0;
  dataset.visit([&](Sample sample) {
    if (!options.references.empty())
      sample.reference = reference_in(options.references, sample.name);
    visit(position, std::move(sample));
    return ++position < options.limit;
  });
}

// All of a sample that its results depend on, but for the content of its files.
std::string identity_of(const Sample& sample) {
  std::string text = fmt::format("{} {} {}", sample.name, sample.label.value_or(SIZE_MAX),
                                 sample.reference.empty());
  if (!sample.mask.empty()) text += " mask";
  for (const int64_t tag : sample.tags) text += fmt::format(" {}", tag);
  if (!sample.annotations) return text;
  for (const auto& [label, box, area, is_crowd, is_ignored, keypoints] :
       sample.annotations->objects) {
    text += fmt::format(" {} {} {} {} {} {} {} {}", label, box.x, box.y, box.width, box.height,
                        area, is_crowd, is_ignored);
    for (const Keypoint& each : keypoints)
      text += fmt::format(" {} {} {}", each.x, each.y, each.score);
  }
  return text;
}

std::string describe_decoding(const Decoder& decoder) {
  const double least = decoder.min_score();
  return decoder.describe() + (finds_objects(decoder.task()) && least > 0
                                   ? fmt::format("; objects count from a score of {}", least)
                                   : "");
}

// Reads through the data once, so that a wrong label is reported before any work is done.
Evaluation survey(const Model& model, const EvaluationOptions& options, const Scorer& scorer,
                  Observer& observer) {
  const Decoder& decoder = scorer.decoder();
  uint64_t hash = 0;
  const auto absorb = [&](std::string_view bytes) {
    hash = XXH3_64bits_withSeed(bytes.data(), bytes.size(), hash);
  };
  absorb({model.info().content.data, model.info().content.size});
  absorb(options.settings);
  if (const auto& convention = decoder.head().convention) absorb(convention->family);
  if (decoder.task() == Task::kTokenClassification) {  // Its samples do not hold their classes yet.
    for (size_t i = 0; i < decoder.labels().size(); ++i) absorb(decoder.labels().name(i));
  }
  Evaluation evaluation{.model = options.session.model_path,
                        .data = options.data.path,
                        .shard_count = options.shard.count,
                        .shards = {options.shard.number}};
  bool has_classes = false;
  bool may_have_truth = decoder.task() == Task::kTokenClassification;  // In its archives.
  visit_samples(options, scorer.dataset(), [&](int64_t position, const Sample& sample) {
    observer.throw_if_stopped();
    has_classes = has_classes || sample.label;
    may_have_truth = may_have_truth || sample.label || !sample.reference.empty() ||
                     !sample.mask.empty() ||
                     (sample.annotations && !sample.annotations->objects.empty());
    absorb(identity_of(sample));
    if (options.shard.holds(position)) ++evaluation.total;
    evaluation.data_total = position + 1;
  });
  if (!evaluation.data_total) reject("{} has no file to evaluate", evaluation.data);
  evaluation.fingerprint = fmt::format("{:016x}", hash);
  if (has_classes || !is_classification_assumed(decoder)) {
    evaluation.task = decoder.task();
    evaluation.decoding = describe_decoding(decoder);
  }
  if (decoder.task() != Task::kClassification) observer.note_once(evaluation.decoding);
  if (!may_have_truth) {
    observer.note_once(
        "the files have neither classes, annotations nor references, so only latency is measured");
  }
  return evaluation;
}

void resume(Evaluation& evaluation, const std::string& checkpoint, Observer& observer) {
  Evaluation saved = load_evaluation(checkpoint);
  if (saved.fingerprint != evaluation.fingerprint || saved.shards != evaluation.shards ||
      saved.shard_count != evaluation.shard_count) {
    reject("{} belongs to another model, data set, shard or settings; delete it to start again",
           checkpoint);
  }
  evaluation.results = std::move(saved.results);
  evaluation.preprocessing = std::move(saved.preprocessing);
  observer.note(
      fmt::format("resuming after {} of {} files", evaluation.results.done(), evaluation.total));
}

void score_remaining(Evaluation& evaluation, std::vector<Session>& sessions, const Scorer& scorer,
                     const EvaluationOptions& options, const std::function<void()>& save) {
  Observer& observer = sessions[0].observer();
  observer.progress(evaluation.results.done(), evaluation.total);
  std::optional<FileStream> predictions;
  if (!options.predictions.empty()) {
    predictions = open_prediction_file(options.predictions, evaluation.results.scored);
  }
  Stopwatch since_saved;
  double period_ms = kCheckpointPeriodMs;
  ScoringPool pool(sessions, scorer, [&](const ScoredSample& scored) {
    const EvaluationResults& results = scored.results;
    if (!scored.prediction.empty()) predictions->write(scored.prediction + "\n");
    for (const SkippedFile& skipped : results.skipped) {
      observer.note(fmt::format("skipped {}: {}", skipped.file, skipped.reason));
    }
    evaluation.results.merge(results);
    observer.progress(evaluation.results.done(), evaluation.total);
    if (since_saved.milliseconds() < period_ms) return;
    const Stopwatch saving;
    save();
    period_ms = std::max(kCheckpointPeriodMs, kPeriodOverSaving * saving.milliseconds());
    since_saved = Stopwatch();
  });
  int64_t to_pass = evaluation.results.done();
  visit_samples(options, scorer.dataset(), [&](int64_t position, Sample sample) {
    observer.throw_if_stopped();
    if (options.shard.holds(position) && to_pass-- <= 0) pool.submit(position, std::move(sample));
  });
  pool.finish();
}

}  // namespace

Evaluation evaluate(EvaluationOptions options, Observer& observer) {
  // Samples side by side use the cores better than threads within one run.
  options.session.threads = std::max(options.session.threads, 1);
  const int64_t cores = std::thread::hardware_concurrency();
  if (options.workers == 0) options.workers = std::max<int64_t>(cores / options.session.threads, 1);

  const Model model = open_model(options.session);
  std::vector<Session> sessions;
  const Scorer scorer(sessions.emplace_back(model, options.session, observer), options);
  Evaluation evaluation = survey(model, options, scorer, observer);
  while (std::cmp_less(sessions.size(), std::min(options.workers, evaluation.total))) {
    sessions.emplace_back(model, options.session, observer);
  }

  const std::string& checkpoint = options.checkpoint;
  if (path_exists(checkpoint)) resume(evaluation, checkpoint, observer);
  const auto save = [&] {
    evaluation.preprocessing.merge(scorer.preprocessing());
    if (!checkpoint.empty()) write_file(checkpoint, to_json(evaluation).dump());
  };
  const StoppableWork work(observer);
  save();
  try {
    score_remaining(evaluation, sessions, scorer, options, save);
  } catch (...) {
    save();
    throw;
  }
  save();
  return evaluation;
}

}  // namespace keel::tools
