#include "tests/fuzz/library/targets.h"

#include "tests/fuzz/driver/target.h"
#include "tests/fuzz/library/model_mutator.h"

namespace keel::fuzz {

std::span<const Target> targets() {
  static constexpr Target kTargets[] = {
      {"model-bytes", run_model},      {"model-structure", run_model, mutate_model, cross_models},
      {"container", open_container},   {"conversation", restore_conversation},
      {"cache-file", read_cache_file}, {"journal", read_journal},
      {"tuning", read_tuning_records}, {"precision", read_precision_record},
  };
  return kTargets;
}

}  // namespace keel::fuzz
