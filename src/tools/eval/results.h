// The results of an evaluation, or of any part of one. Parts merge exactly.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "src/tools/common/observer.h"
#include "src/tools/compare/difference.h"
#include "src/tools/eval/average_precision.h"
#include "src/tools/eval/tally.h"

namespace keel::tools {

struct ClassResults {
  std::string label;
  int64_t count = 0;  // Of samples that belong to the class.
  int64_t top1 = 0;
  int64_t top5 = 0;
  int64_t predicted = 0;  // Samples of any class that the model put here.
};

struct Mistake {
  int64_t sample = 0;  // Its position in the whole data set.
  std::string file;
  int64_t label = 0;
  int64_t predicted = 0;
  double label_score = 0;
  double predicted_score = 0;
};

// A file of any task on which the model did badly.
struct WorstCase {
  int64_t sample = 0;
  std::string file;
  std::string path;
  double error = 0;  // It ranks the cases of one evaluation, in a unit of the task's.
  std::string summary;
  // The objects or the masks to draw on its picture. Their width is zero if there are none.
  Answer expected;
  Answer predicted;
};

inline constexpr int kWorstCaseMaskSide = 128;

// Of one class, or one type of entity.
struct MatchCounts {
  int64_t count = 0;  // In truth.
  int64_t predicted = 0;
  int64_t right = 0;

  void merge(const MatchCounts& other);
};

// How many files, pixels or tokens of the first class were taken for the second.
using Confusion = std::map<std::pair<int64_t, int64_t>, int64_t>;

// The main output against its references.
struct ReferenceAgreement {
  int64_t files = 0;
  ExactSum cosine_sum;
  double least_cosine = 1;
  int64_t rows = 0;           // Of scores: one for each file, token or pixel.
  int64_t same_rows = 0;      // Those with the same top class.
  int64_t padded_values = 0;  // Left out, of any output.

  double mean_cosine() const;
  void merge(const ReferenceAgreement& other);
};

struct SkippedFile {
  int64_t sample = 0;
  std::string file;
  std::string reason;
};

// One output against its references.
struct OutputErrors {
  std::string name;
  int64_t count = 0;
  int64_t non_finite = 0;
  double max_abs = 0;
  ExactSum error_energy;
  ExactSum expected_energy;
  ExactSum actual_energy;
  ExactSum product;

  void add(const Difference& difference);
  Difference difference() const;
};

struct EvaluationResults {
  int64_t scored = 0;
  int64_t skipped_count = 0;
  std::map<int64_t, ClassResults> classes;
  std::vector<Mistake> worst_mistakes;  // The most confident few.
  std::vector<SkippedFile> skipped;     // The first few.
  std::map<int64_t, OutputErrors> outputs;
  Histogram latency_ms;
  ReferenceAgreement agreement;
  std::vector<WorstCase> worst_cases;  // The worst first.
  Confusion confusion;
  std::map<int64_t, ClassOutcomes> outcomes;
  std::map<std::string, MatchCounts> entities;
  std::map<int64_t, std::string> labels;  // Of the classes of objects, pixels or tokens.

  int64_t done() const { return scored + skipped_count; }
  ClassResults all_classes() const;
  std::string label(int64_t index) const;
  void name_confused_classes(const Labels& names);
  // True if a file had a class, an object, a mask or tags.
  bool has_truth() const;
  bool has_nothing_to_score() const { return scored > 0 && !has_truth() && outputs.empty(); }
  void merge(const EvaluationResults& other);
};

struct Evaluation {
  std::string model;
  std::string data;
  // Of the model, the settings and the list of samples: all that parts must have in common.
  std::string fingerprint;
  int64_t shard_count = 1;
  std::set<int64_t> shards;  // From 1.
  int64_t total = 0;         // Samples in those shards.
  EvaluationResults results;
  Task task = Task::kUnknown;
  // Older files lack these.
  std::optional<int64_t> data_total;  // Samples in all shards.
  std::string decoding;               // How answers were read from the outputs.
  std::set<std::string> preprocessing;
};

Json to_json(const Evaluation& evaluation);
Evaluation parse_evaluation(std::string_view text);
Evaluation load_evaluation(const std::string& path);

// Each table has at most `rows` rows.
std::string to_text(const Evaluation& evaluation, size_t rows);

// Joins saved shards of one evaluation. There must be at least one.
Evaluation merge_evaluations(const std::vector<std::string>& paths, Observer& observer);

}  // namespace keel::tools
