#include "base/platform/process.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <ctime>

namespace keel::platform {
namespace {

std::atomic<void (*)()> interrupt_handler;

}  // namespace

uint64_t process_id() { return static_cast<uint64_t>(getpid()); }

uint64_t thread_cpu_nanoseconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(time.tv_nsec);
}

void prepare_standard_streams() {}

bool is_terminal(std::FILE* stream) { return isatty(fileno(stream)) != 0; }

void set_interrupt_handler(void (*handler)()) {
  interrupt_handler = handler;
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { interrupt_handler.load()(); };
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
}

void survive_file_size_limit() {
  // A handler, because children would inherit SIG_IGN.
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) {};
  sigaction(SIGXFSZ, &action, nullptr);
}

void exit_at_once(int status, std::string_view message) {
  [[maybe_unused]] const auto written = write(STDERR_FILENO, message.data(), message.size());
  _exit(status);
}

}  // namespace keel::platform
