#pragma once

#include <cstddef>
#include <deque>
#include <string>
#include <vector>

#include "keel/keel.h"
#include "src/profile/recorder.h"
#include "subgraph_builder/model/description.h"

namespace keel::core {

// A recording in the file's terms. It refers to nothing outside itself.
class Profile {
 public:
  Profile(const ModelDescription& description, const Recorder& recorder, bool is_complete);

  keel_profile_info info() const;
  keel_step_info step(size_t index) const;
  // The part of that step's time in which the calling thread had no CPU.
  uint64_t waiting_nanoseconds(size_t index) const { return steps_[index].waiting_nanoseconds; }

 private:
  struct Step {
    keel_step_info info;  // Without its pointers.
    size_t first_operator;
    size_t first_tensor;
    std::string shape_key;
    std::string parameters;
    uint64_t waiting_nanoseconds;
  };

  void add_step(const ModelDescription& description, const Graph& graph, const StepOutline& step,
                const StepTiming& timing);
  void add_allocations(const ModelDescription& description, const PlanOutline& outline,
                       size_t first_step);
  void settle_fates(const ModelDescription& description, const Recorder& recorder);

  uint64_t nanoseconds_;
  bool is_complete_;
  std::vector<Step> steps_;
  std::vector<keel_id> operators_;
  std::vector<keel_tensor> tensors_;
  std::deque<Shape> shapes_;
  std::vector<keel_operator_fate> fates_;
  std::vector<keel_allocation> allocations_;
};

}  // namespace keel::core
