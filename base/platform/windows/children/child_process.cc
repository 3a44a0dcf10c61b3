#include "base/platform/child_process.h"

#include <algorithm>
#include <csignal>
#include <span>

#include "base/platform/file.h"
#include "base/platform/path.h"
#include "base/platform/windows/win32.h"

// After windows.h.
#include <psapi.h>

namespace keel::platform {
namespace {

void check(bool succeeded) {
  if (!succeeded) throw std::system_error(last_error());
}

// A program's C library splits its command line into these very words again.
std::wstring command_line_of(const std::vector<std::string>& command) {
  std::string line;
  for (const std::string& word : command) {
    line += line.empty() ? "\"" : " \"";
    size_t backslashes = 0;  // They escape only a quote, and then each other too.
    for (const char each : word) {
      if (each == '"') line.append(backslashes + 1, '\\');
      backslashes = each == '\\' ? backslashes + 1 : 0;
      line += each;
    }
    line.append(backslashes, '\\') += '"';
  }
  return path_from_utf8(line).wstring();
}

// Windows would hand a batch file's words to its shell, to which they are not plain text.
std::wstring find_program(const std::string& name) {
  std::array<wchar_t, 4096> path{};
  const DWORD length =
      SearchPathW(nullptr, WidePath(name).c_str(), L".exe", path.size(), path.data(), nullptr);
  check(length != 0 && length < path.size());
  DWORD kind = 0;
  if (!GetBinaryTypeW(path.data(), &kind)) {
    throw std::system_error(make_error_code(std::errc::executable_format_error));
  }
  return path.data();
}

// Its members end when its last handle is closed, and a crash of theirs opens no dialog.
OwnedHandle make_job() {
  OwnedHandle job(CreateJobObjectW(nullptr, nullptr));
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  limits.BasicLimitInformation.LimitFlags =
      JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
  check(job != nullptr && SetInformationJobObject(job.get(), JobObjectExtendedLimitInformation,
                                                  &limits, sizeof(limits)));
  return job;
}

// The child waits to be resumed, and inherits these two handles alone.
PROCESS_INFORMATION start_suspended(const std::vector<std::string>& command, HANDLE input,
                                    HANDLE output) {
  const std::wstring program = find_program(command[0]);
  std::wstring line = command_line_of(command);
  SIZE_T bytes = 0;
  InitializeProcThreadAttributeList(nullptr, 1, 0, &bytes);
  std::vector<std::byte> attributes(bytes);
  STARTUPINFOEXW startup{.StartupInfo = {.cb = sizeof(startup),
                                         .dwFlags = STARTF_USESTDHANDLES,
                                         .hStdInput = input,
                                         .hStdOutput = output,
                                         .hStdError = output}};
  startup.lpAttributeList = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(attributes.data());
  check(InitializeProcThreadAttributeList(startup.lpAttributeList, 1, 0, &bytes));
  std::array inherited{input, output};
  PROCESS_INFORMATION child{};
  const bool has_started =
      UpdateProcThreadAttribute(startup.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                                inherited.data(), sizeof(inherited), nullptr, nullptr) &&
      CreateProcessW(program.c_str(), line.data(), nullptr, nullptr, TRUE,
                     EXTENDED_STARTUPINFO_PRESENT | CREATE_SUSPENDED | CREATE_NO_WINDOW, nullptr,
                     nullptr, &startup.StartupInfo, &child);
  DeleteProcThreadAttributeList(startup.lpAttributeList);
  check(has_started);
  return child;
}

// The signal that the same fault would raise elsewhere, or 0.
int signal_of(DWORD status) {
  constexpr DWORD kFastFail = 0xC0000409;  // How abort() ends a process.
  switch (status) {
    case EXCEPTION_ACCESS_VIOLATION:
    case EXCEPTION_STACK_OVERFLOW:
    case EXCEPTION_IN_PAGE_ERROR: return SIGSEGV;
    case EXCEPTION_ILLEGAL_INSTRUCTION:
    case EXCEPTION_PRIV_INSTRUCTION: return SIGILL;
    case EXCEPTION_INT_DIVIDE_BY_ZERO:
    case EXCEPTION_INT_OVERFLOW: return SIGFPE;
    case kFastFail: return SIGABRT;
    default: return 0;
  }
}

PROCESS_MEMORY_COUNTERS memory_of(HANDLE process) {
  PROCESS_MEMORY_COUNTERS counters{};
  GetProcessMemoryInfo(process, &counters, sizeof(counters));
  return counters;
}

}  // namespace

bool has_child_processes() { return true; }

struct ChildProcess::Handles {
  ~Handles() {
    if (child == nullptr) return;
    TerminateProcess(child.get(), 1);  // It may not have joined the job.
    WaitForSingleObject(child.get(), INFINITE);
  }

  OwnedHandle job = make_job();
  OwnedHandle output;
  OwnedHandle child;
};

ChildProcess::ChildProcess(const std::vector<std::string>& command)
    : handles_(std::make_unique<Handles>()) {
  SECURITY_ATTRIBUTES inheritable{.nLength = sizeof(inheritable), .bInheritHandle = TRUE};
  const HANDLE null_device = CreateFileW(L"NUL", GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_WRITE,
                                         &inheritable, OPEN_EXISTING, 0, nullptr);
  check(null_device != INVALID_HANDLE_VALUE);
  const OwnedHandle input(null_device);
  constexpr DWORD kPipeBytes = 64 << 10;
  HANDLE reader = nullptr;
  HANDLE writer = nullptr;
  check(CreatePipe(&reader, &writer, &inheritable, kPipeBytes));
  handles_->output.reset(reader);
  const OwnedHandle output(writer);

  const PROCESS_INFORMATION child = start_suspended(command, input.get(), output.get());
  handles_->child.reset(child.hProcess);
  const OwnedHandle thread(child.hThread);
  check(AssignProcessToJobObject(handles_->job.get(), child.hProcess));
  ResumeThread(thread.get());
}

ChildProcess::~ChildProcess() = default;

std::optional<ChildProcess::Exit> ChildProcess::poll() {
  if (WaitForSingleObject(handles_->child.get(), 0) == WAIT_TIMEOUT) return std::nullopt;
  DWORD status = 0;
  check(GetExitCodeProcess(handles_->child.get(), &status));
  if (const int signal = signal_of(status)) return Exit{.signal = signal, .is_crash = true};
  constexpr DWORD kSystemErrors = 0xC000;
  return Exit{.status = static_cast<int>(status), .is_crash = status >> 16 == kSystemErrors};
}

// A pipe of this kind cannot be waited for, but the child's end can.
std::string ChildProcess::read_output(std::chrono::milliseconds wait) {
  const auto available = [&] {
    DWORD bytes = 0;
    PeekNamedPipe(handles_->output.get(), nullptr, 0, nullptr, &bytes, nullptr);
    return bytes;
  };
  if (available() == 0) {
    WaitForSingleObject(handles_->child.get(), static_cast<DWORD>(wait.count()));
  }
  std::string text(available(), '\0');
  DWORD count = 0;
  if (!text.empty()) ReadFile(handles_->output.get(), text.data(), text.size(), &count, nullptr);
  text.resize(count);
  return text;
}

uint64_t ChildProcess::sample_peak_resident_bytes() const {
  struct {
    DWORD assigned_count;
    DWORD listed_count;
    std::array<ULONG_PTR, 256> ids;
  } members{};
  QueryInformationJobObject(handles_->job.get(), JobObjectBasicProcessIdList, &members,
                            sizeof(members), nullptr);
  uint64_t total = 0;
  for (const ULONG_PTR id : std::span(members.ids).first(members.listed_count)) {
    const OwnedHandle member(OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, FALSE, id));
    total += memory_of(member.get()).WorkingSetSize;
  }
  return std::max<uint64_t>(total, memory_of(handles_->child.get()).PeakWorkingSetSize);
}

}  // namespace keel::platform
