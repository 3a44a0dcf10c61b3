#include <algorithm>
#include <cstring>
#include <filesystem>
#include <iostream>
#include <vector>

#include "tests/fuzz/driver/dice.h"
#include "tests/fuzz/driver/modes.h"

namespace keel::fuzz {
namespace {

void change_bytes(std::string& bytes, std::string_view other, Dice& dice) {
  const size_t at = dice.below(bytes.size());
  const size_t length = std::min(size_t{1} << dice.below(4), bytes.size() - at);
  switch (dice.below(8)) {
    case 0: bytes.erase(at, dice.one_in(4) ? bytes.size() : length); break;
    case 1: bytes.insert(at, other.substr(dice.below(other.size()), 1 + dice.below(16))); break;
    case 2: bytes.insert(at, std::to_string(dice.integer(0))); break;
    case 3: bytes.replace(at, 1, 1, static_cast<char>(dice.next())); break;
    default: {
      char* field = &bytes[length == 0 ? at : at - at % length];
      int64_t number = 0;
      std::memcpy(&number, field, length);
      number = dice.integer(number);
      std::memcpy(field, &number, length);
    }
  }
}

std::string make_mutant(const Target& target, const std::vector<std::string>& seeds, Dice& dice) {
  std::string bytes = dice.element(seeds);
  for (size_t changes = 1 + dice.below(3); changes-- > 0;) {
    const std::string& other = dice.element(seeds);
    if (target.mutate == nullptr) {
      change_bytes(bytes, other, dice);
    } else if (target.cross != nullptr && dice.one_in(8)) {
      bytes = target.cross(bytes, other, dice.next());
    } else {
      bytes = target.mutate(bytes, dice.next());
    }
  }
  return bytes;
}

}  // namespace

int run_seeded(const Target& target, const std::string& seeds, uint32_t count,
               const std::string& latest) {
  std::vector<std::string> inputs;
  for (const auto& entry : std::filesystem::directory_iterator(seeds)) {
    inputs.push_back(read_bytes(entry.path()));
  }
  expect(!inputs.empty(), "there are seeds");
  std::ranges::sort(inputs);
  const auto run = [&](const std::string& bytes) {
    write_bytes(latest, bytes);
    return accepts([&] { target.run(bytes); });
  };
  run({});
  std::cout << "seeds " << inputs.size() << " accepted " << std::ranges::count_if(inputs, run);
  size_t accepted = 0;
  for (uint32_t i = 0; i < count; ++i) {
    Dice dice(i);
    accepted += run(make_mutant(target, inputs, dice)) ? 1 : 0;
  }
  std::cout << " mutants " << count << " accepted " << accepted << '\n';
  return 0;
}

}  // namespace keel::fuzz
