#include "base/platform/process.h"

#include <fcntl.h>
#include <io.h>

#include <atomic>
#include <cstdlib>

#include "base/platform/windows/win32.h"

// After windows.h.
#include <psapi.h>

namespace keel::platform {
namespace {

std::atomic<void (*)()> interrupt_handler;

HANDLE handle_of(std::FILE* stream) {
  return reinterpret_cast<HANDLE>(_get_osfhandle(_fileno(stream)));
}

}  // namespace

uint64_t process_id() { return GetCurrentProcessId(); }

// Windows counts it in ticks of its clock, of some 16 milliseconds.
uint64_t thread_cpu_nanoseconds() { return 0; }

uint64_t peak_resident_bytes() {
  PROCESS_MEMORY_COUNTERS counters{};
  GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof(counters));
  return counters.PeakWorkingSetSize;
}

void prepare_standard_streams() {
  for (std::FILE* stream : {stdout, stderr}) {
    DWORD mode = 0;
    if (GetConsoleMode(handle_of(stream), &mode)) {
      SetConsoleMode(handle_of(stream), mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
    } else {
      _setmode(_fileno(stream), _O_BINARY);
    }
  }
  // The console outlives the program, so it gets its own code page back.
  static const UINT kEarlierCodePage = GetConsoleOutputCP();
  SetConsoleOutputCP(CP_UTF8);
  std::atexit([] { SetConsoleOutputCP(kEarlierCodePage); });
}

bool is_terminal(std::FILE* stream) {
  DWORD mode = 0;
  return GetConsoleMode(handle_of(stream), &mode);
}

void set_interrupt_handler(void (*handler)()) {
  interrupt_handler = handler;
  const auto on_event = [](DWORD event) -> BOOL {
    if (event != CTRL_C_EVENT) return FALSE;
    interrupt_handler.load()();
    return TRUE;
  };
  SetConsoleCtrlHandler(on_event, TRUE);
}

void survive_file_size_limit() {}

void exit_at_once(int status, std::string_view message) {
  DWORD written = 0;
  WriteFile(GetStdHandle(STD_ERROR_HANDLE), message.data(), static_cast<DWORD>(message.size()),
            &written, nullptr);
  TerminateProcess(GetCurrentProcess(), status);
  std::abort();
}

}  // namespace keel::platform
