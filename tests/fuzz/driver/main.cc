#include <iostream>
#include <string>
#include <vector>

#include "tests/fuzz/driver/modes.h"

int main(int argc, char** argv) {
  using namespace keel::fuzz;
  const std::vector<std::string> words(argv + 1, argv + argc);
  for (const Target& target : targets()) {
    // libFuzzer passes over flags with two dashes, and hands them on to processes that it starts.
    if (words.empty() || words[0] != "--" + std::string(target.name)) continue;
    if (words.size() == 5 && words[1] == "--seeded") {
      return run_seeded(target, words[2], std::stoul(words[3]), words[4]);
    }
    return run_libfuzzer(target, argc, argv);
  }
  std::cerr << "Usage: " << argv[0] << " --TARGET LIBFUZZER_ARGUMENT...\n"
            << "       " << argv[0] << " --TARGET --seeded FOLDER COUNT LATEST_INPUT\nTargets:";
  for (const Target& target : targets()) std::cerr << ' ' << target.name;
  std::cerr << '\n';
  return 2;
}
