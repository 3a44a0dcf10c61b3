#include "src/api/boundary.h"

#include <new>
#include <span>
#include <string>

namespace keel::core {
namespace {

thread_local std::string last_message;
thread_local const char* last_error = "";

keel_status report(keel_status status, const char* message) noexcept {
  try {
    last_message = message;
    last_error = last_message.c_str();
  } catch (const std::bad_alloc&) {
    last_error = "out of memory";
  }
  return status;
}

}  // namespace

keel_status guard(FunctionRef<void()> body) noexcept {
  try {
    body();
    return KEEL_OK;
  } catch (const Error& error) {
    return report(error.status(), error.what());
  } catch (const std::bad_alloc&) {
    return report(KEEL_OUT_OF_MEMORY, "out of memory");
  } catch (const std::length_error&) {
    return report(KEEL_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return report(KEEL_INTERNAL_ERROR, error.what());
  } catch (...) {
    return report(KEEL_INTERNAL_ERROR, "an unknown exception");
  }
}

void read_growable(const void* given, void* known, size_t known_size) {
  constexpr size_t kLargestStruct = 4096;
  const size_t size = *static_cast<const size_t*>(given);
  require_argument(size >= sizeof(size_t) && size <= kLargestStruct,
                   "struct_size is not set; use KEEL_INIT");
  const std::span bytes(static_cast<const char*>(given), size);
  const size_t common = std::min(size, known_size);
  require_argument(std::ranges::all_of(bytes.subspan(common), [](char byte) { return byte == 0; }),
                   "an option is set that Keel " KEEL_VERSION " does not have");
  std::memcpy(known, given, common);
}

}  // namespace keel::core

const char* keel_last_error() { return keel::core::last_error; }
