// What a fuzz program is made of.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "keel/error.hpp"

namespace keel::fuzz {

struct Target {
  std::string_view name;
  // Must survive any bytes. It may throw keel::Error, unless that says it is a bug.
  void (*run)(std::string_view bytes);
  // A changed copy that is still well-formed, or nothing. Null to change bytes blindly.
  std::string (*mutate)(std::string_view bytes, uint32_t seed) = nullptr;
  // A well-formed mixture of two inputs, or nothing. Only with `mutate`.
  std::string (*cross)(std::string_view bytes, std::string_view other, uint32_t seed) = nullptr;
};

// Each program defines its own.
std::span<const Target> targets();

// Aborts, which the fuzzer reports with the input.
void expect(bool holds, std::string_view promise);

// Whether `work` went through without a refusal.
template <typename Work>
bool accepts(Work work) {
  try {
    work();
    return true;
  } catch (const Error& error) {
    expect(error.status() != KEEL_INTERNAL_ERROR, error.what());
    expect(*error.what() != '\0', "a refusal gives its cause");
    return false;
  }
}

// The process's own folder, for parsers that take a path. It is removed at exit.
const std::string& scratch_folder();
// Returns `path`.
std::string write_bytes(const std::string& path, std::string_view bytes);
std::string read_bytes(const std::string& path);

}  // namespace keel::fuzz
