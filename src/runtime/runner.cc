#include "src/runtime/runner.h"

#include <algorithm>
#include <charconv>
#include <string>
#include <utility>

#include "base/platform/float_mode.h"
#include "base/trace.h"
#include "src/jit/code_cache.h"
#include "src/runtime/precision/precision.h"
#include "src/threads/thread_count.h"
#include "src/threads/workers.h"
#include "src/tuning/winners.h"

namespace keel::core {
namespace {

std::shared_ptr<Workers> choose_workers(const std::shared_ptr<Workers>& shared, int32_t threads) {
  if (shared == nullptr) return std::make_shared<Workers>(thread_count(threads));
  require_argument(threads == 0 || std::cmp_equal(threads, shared->size()), "the thread pool has ",
                   shared->size(), " threads, so the number of threads cannot be ", threads);
  return shared;
}

ParametersByShape tuned_parameters(const Model& model, const Optimizations& optimizations,
                                   size_t threads) {
  const std::optional<std::string>& folder = model.cache_folder();
  if (!folder || !optimizations.enabled("tuning-records")) return {};
  return read_winners(*folder, {threads, optimizations.precision()});
}

// Throws unless all that the subgraph can reach is available, and its variable tensors fit within
// the limit. Returns the handles of those.
std::vector<int32_t> admit(const Program& program, int32_t subgraph, size_t memory_limit) {
  const std::vector<int32_t> reach = program.reach_of(subgraph);
  program.require_available(reach);
  std::vector<int32_t> handles;
  size_t bytes = 0;
  for (const int32_t index : reach) {
    for (const int32_t handle : program.subgraphs[index].variable_tensors) {
      handles.push_back(handle);
      bytes += program.variables[handle]->bytes();
    }
  }
  require_within(memory_limit, bytes, "variables");
  return handles;
}

FileTensor input_tensor(const Ports& ports, const Model& model, size_t index) {
  return model.description().file_tensor(ports.info(Ports::Side::kInput, index).id);
}

// A number that is no input's name is an index.
size_t find_input_by_name_or_index(const Ports& ports, std::string_view text) {
  const size_t count = ports.count(Ports::Side::kInput);
  for (size_t i = 0; i < count; ++i) {
    if (text == ports.info(Ports::Side::kInput, i).name)
      return ports.find(Ports::Side::kInput, text);
  }
  size_t index = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), index);
  const bool is_number = error == std::errc() && end == text.data() + text.size();
  return is_number ? index : ports.find(Ports::Side::kInput, text);
}

}  // namespace

Runner::Runner(std::shared_ptr<const Model> model, const Shared& shared,
               const keel_runner_options& options, const Target& target)
    : model_(std::move(model)),
      workspace_(shared.workspace != nullptr ? shared.workspace : std::make_shared<Workspace>()),
      state_(shared.state_of != nullptr ? shared.state_of->state_
                                        : std::make_shared<State>(model_->program())),
      target_(target),
      optimizations_(choose_optimizations(options, *model_, target)),
      workers_(choose_workers(shared.workers, options.threads)),
      threads_(workers_),
      parameters_(tuned_parameters(*model_, optimizations_, threads_.size()),
                  {options.overrides, options.override_count}),
      signature_(model_->description().find_signature(options.signature)),
      extra_outputs_(options.extra_outputs, options.extra_outputs + options.extra_output_count) {
  const std::vector<int32_t> variables = admit(model_->program(), subgraph(), options.memory_limit);
  require_argument(shared.state_of == nullptr || shared.state_of->model_ == model_,
                   "only runners of one model can share state");
  for (const keel_id id : extra_outputs_) model_->tensor_info(id);
  // Shared state may be in use, so it gets these when a run first needs them.
  if (shared.state_of == nullptr) {
    for (const int32_t handle : variables) state_->variable(handle);
  }
  open(model_->weights(), options.memory_limit, shared.graph);
  if (options.skip_padding != nullptr) {
    executor_->resources().padding_mask =
        input_tensor(*ports_, *model_, find_input_by_name_or_index(*ports_, options.skip_padding));
  }
}

Runner::Runner(const Runner& subject, const CopyOptions& options)
    : model_(subject.model_),
      workspace_(options.workspace),
      state_(std::make_shared<State>(model_->program())),
      target_(subject.target_),
      optimizations_(options.optimizations != nullptr ? *options.optimizations
                                                      : subject.optimizations_),
      workers_(subject.workers_),
      threads_(workers_),
      parameters_(options.parameters),
      signature_(subject.signature_),
      extra_outputs_(subject.extra_outputs_) {
  if (!options.extra_outputs.empty())
    extra_outputs_.assign(options.extra_outputs.begin(), options.extra_outputs.end());
  open(options.weights, subject.executor_->resources().memory_limit);
  if (options.extra_outputs.empty())
    executor_->resources().padding_mask = subject.executor_->resources().padding_mask;
  for (size_t i = 0; i < ports_->count(Ports::Side::kInput); ++i) {
    const keel_tensor input = subject.ports_->input(i);
    if (input.data != nullptr || input.bytes == 0) ports_->set_input(i, input);
  }
}

void Runner::open(WeightCache& weights, size_t memory_limit, const SourceGraph* graph) {
  executor_ = std::make_unique<Executor>(
      Resources{*model_, target_, weights, *workspace_, *state_, threads_, interrupt_,
                optimizations_, parameters_, memory_limit},
      extra_outputs_);
  entry_ = &executor_->frame(subgraph(), graph);
  ports_.emplace(*executor_, subgraph(), signature_, extra_outputs_);
}

Runner::~Runner() { workspace_->discard(std::move(executor_)); }

void Runner::execute(const keel_run_options& options, Recorder* recorder,
                     FunctionRef<void()> work) {
  interrupt_.arm(options);
  const State::Turn state_turn(*state_, &interrupt_);
  const Workspace::Turn workspace_turn(*workspace_, interrupt_);
  const KernelFloatMode mode;
  struct Parker {
    ThreadPool& threads;
    ~Parker() { threads.park(); }
  } const parker{threads_};
  executor_->begin();
  executor_->resources().recorder = recorder;
  try {
    work();
    model_->weights().publish();
  } catch (const Error& error) {
    // Shapes that do not fit together are the model's fault only if it chose them all.
    if (error.status() != KEEL_INVALID_MODEL) throw;
    if (!ports_->has_declared_input_shapes()) {
      fail(KEEL_INVALID_ARGUMENT, "the model does not take inputs of these shapes: ", error.what());
    }
    if (executor_->has_shapes_from_data()) fail(KEEL_RUN_FAILED, error.what());
    throw;
  }
}

void Runner::prepare(Recorder* listener, FunctionRef<void(bool)> then) {
  const TraceZone zone("plan", "prepare");
  ports_->restore_outputs_on_failure([&] {
    bool is_complete = false;
    execute({}, nullptr, [&] { is_complete = entry_->prepare(listener); });
    then(is_complete);
  });
  outputs_ = Outputs::kShapes;
}

void Runner::run(const keel_run_options& options) {
  const TraceZone zone("run", "run");
  require_argument(options.timeout_seconds >= 0, "the timeout must not be negative");
  ports_->require_inputs_set();
  execute(options, options.profile ? &recorder_ : nullptr, [&] {
    outputs_ = Outputs::kNone;
    has_profile_ = false;
    executor_->drop_results();
    ports_->before_run();
    if (options.profile) recorder_.start();
    entry_->run();
    if (options.profile) recorder_.stop();
    ports_->after_run();
  });
  outputs_ = Outputs::kComputed;
  has_profile_ = options.profile;
}

keel_tensor Runner::output(size_t index) const {
  keel_tensor tensor = as_tensor(ports_->value(Ports::Side::kOutput, index));
  const char* problem = nullptr;
  if (outputs_ == Outputs::kNone) {
    problem = " has no value until the runner has run";
  } else if (outputs_ == Outputs::kShapes) {
    tensor.data = nullptr;
  } else if (tensor.data == nullptr) {
    problem = " was not computed: no operator that writes it ran";
  }
  if (problem != nullptr)
    fail(KEEL_INVALID_ARGUMENT, ports_->describe(Ports::Side::kOutput, index), problem);
  return tensor;
}

void Runner::resize_input(size_t index, const Shape& shape) {
  ports_->resize_input(index, shape);
  outputs_ = Outputs::kNone;
}

void Runner::set_input(size_t index, const keel_tensor& tensor) {
  ports_->set_input(index, tensor);
  outputs_ = Outputs::kNone;
}

std::span<std::byte> Runner::input_buffer(size_t index) {
  const std::span<std::byte> buffer = ports_->input_buffer(index);
  outputs_ = Outputs::kNone;
  return buffer;
}

void Runner::bind(std::span<const keel_binding> bindings) {
  const auto validate_and_bind = [&](bool output_shapes_are_known) {
    ports_->validate(bindings, output_shapes_are_known);
    ports_->bind(bindings);
  };
  const bool binds_outputs = std::ranges::any_of(bindings, [](const keel_binding& binding) {
    return binding.is_output && binding.data != nullptr;
  });
  if (binds_outputs) {
    prepare(nullptr, validate_and_bind);
  } else {
    validate_and_bind(false);
  }
  outputs_ = Outputs::kNone;
}

void Runner::prepare() {
  prepare(nullptr, [](bool /*is_complete*/) {});
}

void Runner::plan(FunctionRef<void(Profile)> receive) {
  Recorder listener;
  prepare(&listener,
          [&](bool is_complete) { receive({model_->description(), listener, is_complete}); });
}

void Runner::reset() {
  state_->reset();
  outputs_ = Outputs::kNone;
}

keel_padding_info Runner::padding() {
  PaddingReport report;
  execute({}, nullptr, [&] { report = entry_->padding(); });
  padding_reason_ = std::move(report.reason);
  keel_padding_info info{.state = report.state,
                         .reason = padding_reason_.c_str(),
                         .obstacle = report.obstacle,
                         .mask_input = -1,
                         .positions = report.positions,
                         .computed_positions = report.computed_positions};
  for (size_t i = 0; i < ports_->count(Ports::Side::kInput); ++i) {
    if (input_tensor(*ports_, *model_, i) == report.mask) info.mask_input = static_cast<int32_t>(i);
  }
  return info;
}

Profile Runner::profile() const {
  require_argument(has_profile_, "the latest run was not profiled, or did not finish");
  return {model_->description(), recorder_, true};
}

keel_memory_usage Runner::memory() const {
  const WeightCache::Usage weights = model_->weights().usage();
  keel_memory_usage usage{.weight_bytes = weights.bytes,
                          .workspace_bytes = workspace_->bytes(),
                          .code_bytes = CodeCache::instance().bytes(),
                          .tensor_bytes = state_->bytes(),
                          .mapped_weight_bytes = weights.mapped_bytes,
                          .copied_binding_bytes = ports_->unpadded_binding_bytes()};
  executor_->add_memory_usage(usage);
  return usage;
}

}  // namespace keel::core
