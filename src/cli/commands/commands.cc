#include "src/cli/commands/commands.h"

namespace keel::cli {

std::vector<Command> all_commands() {
  // clang-format off
  return {
      run_command(),
      bench_command(),
      profile_command(),
      diff_command(),
      inspect_command(),
      eval_command(),
      merge_command(),
      compare_command(),
      tune_command(),
      cache_command(),
      probe_command(),
      check_command(),
  };
  // clang-format on
}

}  // namespace keel::cli
