// To add a command, write a file beside this one, and name it twice here.
#pragma once

#include <vector>

#include "src/cli/common_flags.h"
#include "src/cli/console.h"

namespace keel::cli {

Command run_command();
Command generate_command();
Command bench_command();
Command profile_command();
Command report_command();
Command diff_command();
Command inspect_command();
Command eval_command();
Command merge_command();
Command compare_command();
Command tune_command();
Command cache_command();
Command probe_command();
Command check_command();

// In the order of the help.
inline std::vector<Command> all_commands() {
  return {run_command(),  generate_command(), bench_command(), profile_command(), report_command(),
          diff_command(), inspect_command(),  eval_command(),  merge_command(),   compare_command(),
          tune_command(), cache_command(),    probe_command(), check_command()};
}

}  // namespace keel::cli
