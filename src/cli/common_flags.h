// The flags that several commands share, and the options of the tools that they stand for.
#pragma once

#include <array>

#include "src/cli/command.h"
#include "src/tools/report/profile/measure.h"
#include "src/tools/session/input_loader.h"

namespace keel::cli {

inline constexpr Option kShapeOption{"--shape", "[NAME=]1,2,3", "Resize an input", true};

// --signature, --threads, --kernels and the like. Reading them also takes MODEL.
OptionGroup runner_flags();
inline constexpr Option kSectionOption{
    "--section", "NAME", "Which model of a .litertlm or .task; `keel inspect` lists them"};
SessionOptions session_options(const Arguments& arguments);
// Those of them that can change a result.
inline constexpr std::array kResultFlags = {"--section",         "--signature",   "--kernels",
                                            "--disable",         "--precision",   "--override",
                                            "--instruction-set", "--skip-padding"};

// --input, --shape, --seed and the like; and --resize, --mean and the like.
OptionGroup input_flags();
OptionGroup media_flags();
// With `needs_seed_flag`, inputs that have no file are made up only if --seed is given.
InputOptions input_options(const Arguments& arguments, bool needs_seed_flag = false);

// --runs, --warmup, --min-time and --max-time.
OptionGroup schedule_flags();
ProfileOptions profile_options(const Arguments& arguments);

// --trace, --trace-tree and --trace-runs, which main() reads.
OptionGroup trace_flags();

}  // namespace keel::cli
