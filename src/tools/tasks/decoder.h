// Recognises a model's task, and turns the outputs of its runs into answers.
#pragma once

#include <optional>

#include "src/tools/session/input_loader.h"
#include "src/tools/tasks/answer.h"
#include "src/tools/tasks/heads/head.h"
#include "src/tools/tasks/padding.h"

namespace keel::tools {

// `inputs`, with the preprocessing that is usual for the model's family where they leave it open.
InputOptions with_picture_convention(InputOptions inputs, const Session& session,
                                     const TaskOptions& options);

// False if the options ask for a task that the outputs cannot serve. The runner must be prepared.
bool fits_model(const Session& session, const TaskOptions& options);

// Thread-safe.
class Decoder {
 public:
  // The session's runner must be prepared.
  Decoder(const Session& session, TaskOptions options);

  Task task() const { return head_.task; }
  const TaskOptions& options() const { return options_; }
  const Head& head() const { return head_; }
  const Labels& labels() const { return labels_; }
  // "detection: SSD's post-processing", or why the task is unclear.
  std::string describe() const;
  // Objects under this score are left out of answers.
  double min_score() const;

  // The answer of the last run. Without a placement, it lies in the pixels of the input.
  Answer decode(const Session& session, const std::optional<Placement>& placement) const;
  // The same if the head's output were `expected`.
  Answer decode_reference(const Session& session, const RealTensor& expected) const;
  std::optional<RealTokens> real_tokens(const Session& session) const;

 private:
  Answer decode(const Session& session, const std::optional<Placement>& placement,
                const RealTensor* expected) const;

  TaskOptions options_;
  Head head_;
  Labels labels_;
};

}  // namespace keel::tools
