#include "src/cli/commands/commands.h"

namespace keel::cli {

std::vector<Command> all_commands() {
  // clang-format off
  return {
      run_command(),
      bench_command(),
      profile_command(),
      inspect_command(),
  };
  // clang-format on
}

}  // namespace keel::cli
