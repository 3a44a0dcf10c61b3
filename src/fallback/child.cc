#include "src/fallback/child.h"

#include <dirent.h>
#include <fcntl.h>
#include <paths.h>
#include <poll.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <memory>

#include "weights/descriptor.h"

extern "C" char** environ;  // NOLINT(readability-redundant-declaration): not on every system

namespace keel::core {
namespace {

struct Pipe {
  Descriptor reader;
  Descriptor writer;
};

Pipe make_pipe() {
  std::array<int, 2> ends{};
#ifdef __APPLE__
  require_system(pipe(ends.data()) == 0, "make", "a pipe");
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
#else
  require_system(pipe2(ends.data(), O_CLOEXEC) == 0, "make", "a pipe");
#endif
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

// Starts a process in `group`, or with 0 in a group of its own.
pid_t spawn(std::vector<std::string> command, pid_t group, int input, int output) {
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  posix_spawnattr_setpgroup(&attributes, group);
  pid_t process = 0;
  const int error = posix_spawnp(&process, words[0], &actions, &attributes, words.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  errno = error;
  require_system(error == 0, "start", command[0]);
  return process;
}

// A process group that ends with this object, or with this process, however that dies. Its leader
// is a shell that waits for our end of a pipe to close, and then kills the group.
class ProcessGroup {
 public:
  ProcessGroup() : nothing_(open(_PATH_DEVNULL, O_RDWR | O_CLOEXEC)), lifeline_(make_pipe()) {
    require_system(nothing_.number() >= 0, "open", _PATH_DEVNULL);
    leader_ = spawn({_PATH_BSHELL, "-c", "read line; kill -s KILL 0"}, 0, lifeline_.reader.number(),
                    nothing_.number());
  }
  ~ProcessGroup() {
    kill(-leader_, SIGKILL);
    if (member_ != 0) kill(member_, SIGKILL);  // It may have left the group.
    for (const pid_t process : {member_, leader_}) {
      while (process != 0 && waitpid(process, nullptr, 0) < 0 && errno == EINTR) {
      }
    }
  }

  void start(const std::vector<std::string>& command, int output) {
    member_ = spawn(command, leader_, nothing_.number(), output);
  }

  bool has_ended(int& status, rusage& usage) {
    const pid_t ended = wait4(member_, &status, WNOHANG, &usage);
    if (ended != 0) member_ = 0;
    require_system(ended >= 0, "wait for", "the child");
    return ended != 0;
  }

  // What the members hold together now, or the most that one has held. 0 without Linux's /proc.
  uint64_t resident_bytes() const {
    const std::unique_ptr<DIR, int (*)(DIR*)> processes(opendir("/proc"), closedir);
    if (processes == nullptr) return 0;
    uint64_t total = 0;
    uint64_t largest = 0;
    while (const dirent* entry = readdir(processes.get())) {
      const auto process = static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10));
      if (process <= 0 || process == leader_) continue;
      if (process != member_ && getpgid(process) != leader_) continue;
      std::ifstream status(concat("/proc/", process, "/status"));
      for (std::string line; std::getline(status, line);) {
        const auto bytes = [&]() -> uint64_t {
          return std::strtoull(line.c_str() + line.find(':') + 1, nullptr, 10) * 1024;
        };
        if (line.starts_with("VmRSS:")) total += bytes();
        if (line.starts_with("VmHWM:")) largest = std::max(largest, bytes());
      }
    }
    return std::max(total, largest);
  }

 private:
  Descriptor nothing_;
  Pipe lifeline_;
  pid_t leader_ = 0;
  pid_t member_ = 0;
};

// Catches a peak between two samples. The figure is the parent's own if that is larger.
uint64_t final_peak_bytes(const rusage& child) {
#ifdef __APPLE__
  constexpr uint64_t kUnit = 1;
#else
  constexpr uint64_t kUnit = 1024;
#endif
  rusage own{};
  getrusage(RUSAGE_SELF, &own);
  return child.ru_maxrss > own.ru_maxrss ? child.ru_maxrss * kUnit : 0;
}

// Waits a moment for output, and keeps its end.
void read_output(const Descriptor& pipe, std::string& log) {
  pollfd request{.fd = pipe.number(), .events = POLLIN};
  if (poll(&request, 1, static_cast<int>(kPollInterval.count())) <= 0) return;
  std::string chunk(size_t{1} << 16, '\0');
  const ssize_t size = read(pipe.number(), chunk.data(), chunk.size());
  if (size > 0) log = last_lines(log.append(chunk, 0, size));
}

// A shell in front of the real program turns its death by signal N into the status 128 + N.
bool stands_for_crash(int exit_status) {
  constexpr std::array kFatal{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGKILL, SIGSEGV, SIGTRAP};
  return std::ranges::find(kFatal, exit_status - 128) != kFatal.end();
}

}  // namespace

void run_child(const std::vector<std::string>& command, const Deadline& deadline,
               size_t memory_limit, Outcome& outcome) {
  const Pipe output = make_pipe();
  ProcessGroup group;
  group.start(command, output.writer.number());
  int status = 0;
  for (bool has_ended = false; !has_ended;) {
    rusage usage{};
    has_ended = group.has_ended(status, usage);
    outcome.compile_nanoseconds = deadline.elapsed_nanoseconds();
    read_output(output.reader, outcome.log);
    outcome.peak_memory_bytes =
        std::max({outcome.peak_memory_bytes, group.resident_bytes(), final_peak_bytes(usage)});
    if (memory_limit != 0 && outcome.peak_memory_bytes > memory_limit) {
      throw Rejection(KEEL_FAILURE_OUT_OF_MEMORY,
                      concat("the child took more than its ", memory_limit, " bytes of memory"));
    }
    if (!has_ended && deadline.has_passed()) {
      throw Rejection(KEEL_FAILURE_TIMEOUT,
                      concat("the child did not finish in ", deadline.seconds(), " s"));
    }
  }
  if (WIFSIGNALED(status)) {
    outcome.signal = WTERMSIG(status);
    throw Rejection(KEEL_FAILURE_CRASH, concat("the child died of signal ", outcome.signal));
  }
  outcome.exit_status = WEXITSTATUS(status);
  if (outcome.exit_status != 0) {
    throw Rejection(
        stands_for_crash(outcome.exit_status) ? KEEL_FAILURE_CRASH : KEEL_FAILURE_COMPILE_ERROR,
        concat("the child exited with status ", outcome.exit_status));
  }
}

}  // namespace keel::core
