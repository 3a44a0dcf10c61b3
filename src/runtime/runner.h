#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "keel/keel.h"
#include "src/profile/profile.h"
#include "src/runtime/control/executor.h"
#include "src/runtime/ports.h"

namespace keel::core {

// One signature of a model, ready to run. keel.h documents each operation.
class Runner {
 public:
  // What a runner has in common with others. It makes its own of each that is null.
  struct Shared {
    std::shared_ptr<Workspace> workspace;
    std::shared_ptr<Workers> workers;
    const Runner* state_of = nullptr;
    // Borrowed, and null for the signature's own. Its ports may differ from that one's in shape.
    const SourceGraph* graph = nullptr;
  };
  Runner(std::shared_ptr<const Model> model, const Shared& shared,
         const keel_runner_options& options, const Target& target = host_target());
  // What a copy of a runner has of its own.
  struct CopyOptions {
    const ParametersByShape& parameters;
    WeightCache& weights;
    std::shared_ptr<Workspace> workspace;
    const Optimizations* optimizations = nullptr;  // Null for the subject's.
    // Outputs in place of the subject's extra ones. With these, no padded row is left out.
    std::span<const keel_id> extra_outputs;
  };
  // A runner like `subject`, on its workers, with copies of its inputs and a new state.
  Runner(const Runner& subject, const CopyOptions& options);
  ~Runner();
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  const Model& model() const { return *model_; }
  const Target& target() const { return target_; }
  int32_t subgraph() const { return signature_ != nullptr ? signature_->subgraph : 0; }
  State& state() { return *state_; }
  const Optimizations& optimizations() const { return optimizations_; }
  size_t threads() const { return threads_.size(); }
  const Ports& ports() const { return *ports_; }
  keel_tensor output(size_t index) const;

  // These end the validity of the outputs, unless they throw.
  void resize_input(size_t index, const Shape& shape);
  void set_input(size_t index, const keel_tensor& tensor);
  std::span<std::byte> input_buffer(size_t index);
  void bind(std::span<const keel_binding> bindings);
  void prepare();
  void plan(FunctionRef<void(Profile)> receive);
  void reset();
  void drop_outputs() { outputs_ = Outputs::kNone; }

  // As Frame has them.
  void limit_tokens(std::span<const TokenInput> inputs, int64_t count) {
    entry_->limit_tokens(inputs, count);
  }
  bool can_limit_tokens() const { return entry_->can_limit_tokens(); }

  void run(const keel_run_options& options);
  void cancel() { interrupt_.cancel(); }

  keel_padding_info padding();
  Profile profile() const;
  const Recorder& recorder() const { return recorder_; }
  keel_memory_usage memory() const;

 private:
  enum class Outputs : uint8_t { kNone, kShapes, kComputed };

  void open(WeightCache& weights, size_t memory_limit, const SourceGraph* graph = nullptr);
  // Prepares, and tells `then` whether the plans are complete. If either throws, the outputs stay.
  void prepare(Recorder* listener, FunctionRef<void(bool is_complete)> then);
  // Does `work` in its turn at the state and the workspace, and in the kernels' floating-point
  // mode.
  void execute(const keel_run_options& options, Recorder* recorder, FunctionRef<void()> work);

  std::shared_ptr<const Model> model_;
  std::shared_ptr<Workspace> workspace_;
  std::shared_ptr<State> state_;
  Target target_;
  Optimizations optimizations_;
  std::shared_ptr<Workers> workers_;
  ThreadPool threads_;
  ParameterTable parameters_;
  const Signature* signature_;  // May be null.
  std::vector<keel_id> extra_outputs_;
  Interrupt interrupt_;
  std::unique_ptr<Executor> executor_;
  Frame* entry_ = nullptr;
  std::optional<Ports> ports_;
  Outputs outputs_ = Outputs::kNone;
  Recorder recorder_;
  bool has_profile_ = false;
  std::string padding_reason_;
};

}  // namespace keel::core
