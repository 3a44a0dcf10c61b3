#include "src/api/boundary.h"

#include <new>
#include <span>
#include <system_error>

#include "base/platform/float_mode.h"
#include "base/platform/thread_text.h"

namespace keel::core {
namespace {

thread_local const char* last_error = "";

keel_status report(keel_status status, const char* message) noexcept {
  const char* kept = platform::keep_text_for_this_thread(message);
  last_error = kept != nullptr ? kept : "out of memory";
  return status;
}

}  // namespace

keel_status catch_errors(FunctionRef<void()> body) noexcept {
  // Loading and the self-check of generated code compute too, and new threads inherit the mode.
  const KernelFloatMode mode;
  try {
    require_argument(!is_in_trace_callback, "the trace callback cannot call Keel");
    body();
    return KEEL_OK;
  } catch (const Error& error) {
    return report(error.status(), error.what());
  } catch (const std::bad_alloc&) {
    return report(KEEL_OUT_OF_MEMORY, "out of memory");
  } catch (const std::length_error&) {
    return report(KEEL_OUT_OF_MEMORY, "out of memory");
  } catch (const std::system_error& error) {
    const bool lacks_memory = error.code() == std::errc::not_enough_memory ||
                              error.code() == std::errc::resource_unavailable_try_again;
    return report(lacks_memory ? KEEL_OUT_OF_MEMORY : KEEL_INTERNAL_ERROR, error.what());
  } catch (const std::exception& error) {
    return report(KEEL_INTERNAL_ERROR, error.what());
  } catch (...) {
    return report(KEEL_INTERNAL_ERROR, "an unknown exception");
  }
}

keel_runner_options read_runner_options(const keel_runner_options* given) {
  const keel_runner_options options = read_options(given);
  // A C caller may store any number, which it would be undefined to read as the enumeration.
  const auto number = [](const auto& choice) {
    uint32_t stored = 0;
    static_assert(sizeof(choice) == sizeof(stored));
    std::memcpy(&stored, &choice, sizeof(stored));
    return stored;
  };
  require_argument(number(options.kernels) <= KEEL_KERNELS_KEEL,
                   "the choice of kernels is unknown");
  require_argument(number(options.precision) <= KEEL_PRECISION_TUNED, "the precision is unknown");
  if (options.extra_output_count != 0) required(options.extra_outputs, "extra_outputs");
  if (options.override_count != 0) required(options.overrides, "overrides");
  return options;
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
