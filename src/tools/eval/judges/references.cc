#include <algorithm>
#include <cmath>

#include "src/tools/common/failure.h"
#include "src/tools/eval/judges/judge.h"
#include "src/tools/io/formats/npz.h"
#include "src/tools/io/npy.h"
#include "src/tools/io/numbers.h"

namespace keel::tools {
namespace {

Shape squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

class ReferenceJudge {
 public:
  ReferenceJudge(const SampleRun& run, EvaluationResults& results)
      : run_(run), results_(results), tokens_(run.decoder.real_tokens(run.session)) {}

  void judge(size_t index, const Array& reference) {
    const Runner& runner = run_.session.runner();
    const keel_tensor_info info = runner.output_info(index);
    const TensorView output = runner.output(index);
    RealTensor expected{shape_of(output), real_values(reference.view(), info)};
    std::vector<double> actual = real_values(output, info);
    if (expected.values.size() != actual.size() ||
        squeezed(reference.shape()) != squeezed(expected.shape)) {
      reject("it holds {}, but output {} is {}", describe_tensor(reference.view()), index,
             describe_tensor(output));
    }
    const bool is_main = index == run_.decoder.head().output;
    // A pooled vector can be as long as the sequence by chance.
    const bool is_pooled =
        is_main && expected.shape.size() == 2 && run_.decoder.task() == Task::kEmbedding;
    const bool is_sequence = tokens_ && tokens_->covers(expected.shape) && !is_pooled;
    if (is_sequence) {
      const size_t count = actual.size();
      expected.values = tokens_->keep_real(expected.values);
      actual = tokens_->keep_real(actual);
      results_.agreement.padded_values += static_cast<int64_t>(count - actual.size());
    }
    const Difference difference = difference_of(expected.values, actual);
    OutputErrors& errors = results_.outputs[static_cast<int64_t>(index)];
    errors.name = info.name;
    errors.add(difference);
    if (!is_main) return;
    add_cosine(difference);
    compare_classes(expected, actual, is_sequence);
  }

 private:
  void add_cosine(const Difference& difference) {
    const bool is_finite = difference.non_finite == 0 && std::isfinite(difference.cosine());
    const double cosine = is_finite ? difference.cosine() : 0;
    ReferenceAgreement& agreement = results_.agreement;
    agreement.files = 1;
    agreement.cosine_sum.add(cosine);
    agreement.least_cosine = std::min(cosine, 1.0);
    if (results_.has_truth() || difference.is_none()) return;
    results_.worst_cases.push_back(run_.as_worst_case(
        1 - cosine, fmt::format("a cosine of {:.6f} with its reference", cosine)));
  }

  void count_row(bool agrees) {
    ++results_.agreement.rows;
    results_.agreement.same_rows += agrees ? 1 : 0;
  }

  void compare_classes(const RealTensor& expected, const std::vector<double>& actual,
                       bool is_sequence) {
    const Decoder& decoder = run_.decoder;
    const Task task = decoder.task();
    if (task == Task::kSegmentation) {
      const ClassMap wanted = decoder.decode_reference(run_.session, expected).mask;
      const ClassMap found = decoder.decode(run_.session, std::nullopt).mask;
      for (size_t i = 0; i < found.classes.size(); ++i)
        count_row(wanted.classes[i] == found.classes[i]);
      return;
    }
    const size_t classes = expected.shape.empty() ? 1 : expected.shape.back();
    const bool has_rows =
        task == Task::kTokenClassification ||
        (task == Task::kClassification &&
         (is_sequence ? expected.shape.size() > tokens_->shape.size() : actual.size() == classes));
    if (!has_rows || classes < 2) return;
    for (size_t at = 0; at + classes <= actual.size(); at += classes) {
      count_row(highest(&expected.values[at], classes) == highest(&actual[at], classes));
    }
  }

  const SampleRun& run_;
  EvaluationResults& results_;
  std::optional<RealTokens> tokens_;
};

}  // namespace

void judge_references(const SampleRun& run, EvaluationResults& results) {
  const Runner& runner = run.session.runner();
  ReferenceJudge judge(run, results);
  ArchiveOrBytes file = open_archive_or_read(run.sample.reference);
  about(run.sample.reference, [&] {
    if (!file.archive) {
      const size_t main = run.decoder.head().output;
      return judge.judge(main, decode_npy(file.bytes, runner.output_info(main).type));
    }
    for (size_t i = 0; i < runner.output_count(); ++i) {
      const keel_tensor_info info = runner.output_info(i);
      if (const auto name = file.archive->find(info.name, "output", i)) {
        judge.judge(i, file.archive->read(*name, info.type));
      }
    }
    if (results.outputs.empty()) reject("no array is named after an output, or output_0 or arr_0");
  });
}

}  // namespace keel::tools
