#include "src/profile/saved_profile.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "base/platform/cpu.h"
#include "base/platform/target.h"
#include "src/profile/json_writer.h"
#include "src/profile/operator_facts.h"

namespace keel::core {
namespace {

constexpr int kFormatVersion = 1;
constexpr const char* kFateNames[] = {"run", "fused", "folded", "removed"};
constexpr const char* kPrecisionNames[] = {"full", "bfloat16", "dynamic-int8", "float16", "tuned"};
constexpr std::pair<Feature, const char*> kFeatureNames[] = {{Feature::kSse2, "sse2"},
                                                             {Feature::kAvx, "avx"},
                                                             {Feature::kAvx2, "avx2"},
                                                             {Feature::kAvxVnni, "avx-vnni"},
                                                             {Feature::kAvx512, "avx512"},
                                                             {Feature::kAvx512Vnni, "avx512-vnni"},
                                                             {Feature::kAvx512Bf16, "avx512-bf16"},
                                                             {Feature::kNeon, "neon"},
                                                             {Feature::kNeonDot, "dotprod"},
                                                             {Feature::kNeonFp16, "fp16"},
                                                             {Feature::kNeonI8mm, "i8mm"},
                                                             {Feature::kNeonBf16, "bf16"},
                                                             {Feature::kSme, "sme"}};

// With several threads, the caller also sleeps while it waits for the slowest of them.
bool was_machine_busy(const Recording& recording) {
  return recording.waiting_share() > (recording.conditions().threads == 1 ? 0.1 : 0.3);
}

// In one run. Unlike the standard deviation, the noise does not follow a few disturbed runs.
struct Time {
  double ms = 0;
  double noise_ms = 0;

  void add(const Time& other, double share = 1) {
    ms += share * other.ms;
    noise_ms += share * other.noise_ms;
  }
};

class ProfileWriter {
 public:
  ProfileWriter(const Recording& recording, const ModelDescription& description,
                const Program& program)
      : recording_(recording), description_(description), program_(program) {}

  std::string write(const ProfileLabels& labels) && {
    const RunConditions& conditions = recording_.conditions();
    out_.object([&] {
      out_.key("format").text("keel-profile");
      out_.key("version").integer(kFormatVersion);
      out_.key("keel_version").text(labels.keel_version);
      out_.key("model").text(labels.model);
      out_.key("settings").text(labels.settings);
      out_.key("device").object([&] { write_device(labels.device); });
      out_.key("threads").integer(conditions.threads);
      out_.key("precision").text(kPrecisionNames[conditions.precision]);
      out_.key("runs").integer(recording_.run_count());
      out_.key("waiting_share").number(recording_.waiting_share());
      out_.key("was_busy").boolean(was_machine_busy(recording_));
      write_latency(recording_.runs().statistics());
      write_objects("inputs", conditions.inputs, &ProfileWriter::write_input);
      out_.key("memory").object([&] { write_memory(conditions.memory); });
      out_.key("has_cache_folder").boolean(conditions.has_cache_folder);
      // Writing the steps sums their times, for the total and for the operators.
      write_objects("steps", recording_.steps(), &ProfileWriter::write_step);
      out_.key("total_ms").number(total_.ms + recording_.outside_steps().statistics().p50);
      out_.key("noise_ms").number(total_.noise_ms);
      write_subgraphs_and_operators();
      write_objects("allocations", recording_.allocations(), &ProfileWriter::write_allocation);
    });
    return std::move(out_).finish();
  }

 private:
  template <typename Range, typename WriteMembers>
  void write_objects(std::string_view key, const Range& range, WriteMembers write_members) {
    out_.key(key).array([&] {
      for (const auto& each : range) out_.object([&] { (this->*write_members)(each); });
    });
  }

  void write_texts(std::string_view key, const std::vector<std::string>& texts) {
    out_.key(key).array([&] {
      for (const std::string& text : texts) out_.text(text);
    });
  }

  void write_device(const std::string& name) {
    const Target& target = host_target();
    out_.key("name").text(name);
    out_.key("cpu").text(platform::cpu_name());
    out_.key("architecture").text(KEEL_ARCHITECTURE);
    out_.key("system").text(KEEL_SYSTEM);
    out_.key("features").array([&] {
      for (const auto& [feature, feature_name] : kFeatureNames) {
        if (target.has(feature)) out_.text(feature_name);
      }
    });
    out_.key("usable_cores").integer(platform::usable_cores());
    out_.key("big_cores").integer(target.big_cores);
    out_.key("little_cores").integer(target.little_cores);
    out_.key("l1_bytes").integer(target.l1_bytes);
    out_.key("l2_bytes").integer(target.l2_bytes);
  }

  void write_latency(const SampleStatistics& statistics) {
    out_.key("latency_ms").object([&] {
      out_.key("min").number(statistics.min);
      out_.key("p50").number(statistics.p50);
      out_.key("p90").number(statistics.p90);
      out_.key("p99").number(statistics.p99);
      out_.key("max").number(statistics.max);
      out_.key("mean").number(statistics.mean);
      out_.key("stddev").number(statistics.stddev);
    });
  }

  void write_input(const ObservedInput& input) {
    out_.key("name").text(input.name);
    out_.key("tensor").text(input.tensor);
    out_.key("length").integer(input.length);
    out_.key("is_length_fixed").boolean(input.is_length_fixed);
    out_.key("padding_share").number(input.padding_share);
  }

  void write_memory(const keel_memory_usage& memory) {
    out_.key("weight_bytes").integer(memory.weight_bytes);
    out_.key("workspace_bytes").integer(memory.workspace_bytes);
    out_.key("code_bytes").integer(memory.code_bytes);
    out_.key("plan_bytes").integer(memory.plan_bytes);
    out_.key("tensor_bytes").integer(memory.tensor_bytes);
    out_.key("mapped_weight_bytes").integer(memory.mapped_weight_bytes);
  }

  void write_step(const Recording::Step& step) {
    const Samples& samples = was_machine_busy(recording_) ? step.on_cpu : step.elapsed;
    const SampleStatistics latency = samples.statistics();
    const auto runs = static_cast<double>(samples.count());
    Time time;
    time.add({latency.p50, latency.p50 - latency.min}, runs / recording_.run_count());
    out_.key("kernel").text(step.kernel);
    out_.key("backend").text(step.backend);
    out_.key("ms").number(time.ms);
    write_objects("operators", step.operators, &ProfileWriter::identify);
    out_.key("start_ms").number(total_.ms);
    write_latency(latency);
    out_.key("executions").integer(std::llround(step.executions / runs));
    out_.key("reason").text(step.reason);
    out_.key("partition");
    step.partition < 0 ? out_.null() : out_.integer(step.partition);
    write_texts("inputs", step.inputs);
    write_texts("outputs", step.outputs);
    out_.key("flops").integer(std::llround(step.flops / runs));
    out_.key("bytes").integer(std::llround(step.bytes / runs));
    total_.add(time);
    divide_among_operators(step, time);
  }

  void divide_among_operators(const Recording::Step& step, const Time& time) {
    const auto work_of = [&](keel_id id) {
      return estimate_work(description_.operator_info(id), declared(id.subgraph));
    };
    double work = 0;
    for (const keel_id id : step.operators) work += work_of(id);
    for (const keel_id id : step.operators) {
      operator_times_[description_.origin(id)].add(time, work_of(id) / work);
    }
  }

  void identify(keel_id id) {
    out_.key("subgraph").integer(id.subgraph);
    out_.key("index").integer(id.index);
    out_.key("type").text(description_.operator_info(id).type);
    out_.key("name").text(operator_name(description_, id));
  }

  void write_subgraphs_and_operators() {
    std::vector<int32_t> subgraphs;
    for (int32_t i = 0; std::cmp_less(i, description_.subgraph_count()); ++i) {
      if (description_.operator_count(i) > 0 && recording_.fate(description_.origin({i, 0})))
        subgraphs.push_back(i);
    }
    write_objects("subgraphs", subgraphs, &ProfileWriter::write_subgraph);
    out_.key("operators").array([&] {
      for (const int32_t subgraph : subgraphs) {
        std::vector<int32_t> writers(description_.tensor_count(subgraph), -1);
        for (int32_t i = 0; std::cmp_less(i, description_.operator_count(subgraph)); ++i) {
          out_.object([&] { write_operator({subgraph, i}, writers); });
        }
      }
    });
  }

  void write_subgraph(int32_t index) {
    out_.key("index").integer(index);
    out_.key("name").text(description_.subgraph_info(index).name);
  }

  // `writers` holds, for each tensor, the latest operator before this one that wrote it.
  void write_operator(keel_id id, std::vector<int32_t>& writers) {
    const keel_operator_info op = description_.operator_info(id);
    const Origin origin = description_.origin(id);
    identify(id);
    out_.key("fate").text(kFateNames[recording_.fate(origin).value_or(KEEL_FATE_REMOVED)]);
    out_.key("ms").number(operator_times_[origin].ms);
    out_.key("noise_ms").number(operator_times_[origin].noise_ms);
    // The name of a model's output has lost its module, but that of the weights has not.
    if (is_weighted_sum(op) && declared(id.subgraph).values[op.inputs[1]].is_constant())
      out_.key("weights").text(description_.tensor_name({id.subgraph, op.inputs[1]}));
    std::set<int32_t> sources;
    for (const int32_t tensor : std::span(op.inputs, op.input_count)) {
      if (tensor >= 0 && writers[tensor] >= 0) sources.insert(writers[tensor]);
    }
    out_.key("sources").array([&] {
      for (const int32_t source : sources) out_.integer(source);
    });
    for (const int32_t tensor : std::span(op.outputs, op.output_count)) {
      if (tensor >= 0) writers[tensor] = id.index;
    }
  }

  void write_allocation(const keel_allocation& allocation) {
    const bool is_of_file = allocation.tensor.index >= 0;
    out_.key("name").text(is_of_file ? description_.tensor_name(allocation.tensor) : "(temporary)");
    out_.key("offset").integer(allocation.offset);
    out_.key("bytes").integer(allocation.bytes);
    out_.key("first_step").integer(allocation.first_step);
    out_.key("last_step").integer(allocation.last_step);
  }

  const Graph& declared(int32_t subgraph) const { return program_.subgraphs[subgraph].graph; }

  const Recording& recording_;
  const ModelDescription& description_;
  const Program& program_;
  JsonWriter out_;
  Time total_;
  std::map<Origin, Time> operator_times_;
};

}  // namespace

std::string write_saved_profile(const Recording& recording, const ProfileLabels& labels,
                                const ModelDescription& description, const Program& program) {
  return ProfileWriter(recording, description, program).write(labels);
}

}  // namespace keel::core
