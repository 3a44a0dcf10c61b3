#include "base/platform/child_process.h"

#include <fcntl.h>
#include <paths.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "base/platform/file.h"
#include "base/platform/posix/specifics.h"

extern "C" char** environ;  // NOLINT(readability-redundant-declaration): not on every system

namespace keel::platform {
namespace {

class Pipe {
 public:
  Pipe() {
    if (!open_pipe(ends_)) throw std::system_error(last_error());
  }
  ~Pipe() { std::ranges::for_each(ends_, close); }
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;

  int reader() const { return ends_[0]; }
  int writer() const { return ends_[1]; }

 private:
  std::array<int, 2> ends_{};
};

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
  if (error != 0) throw std::system_error(error, std::generic_category());
  return process;
}

// A shell in front of the real program turns its death by signal N into the status 128 + N.
bool stands_for_crash(int exit_status) {
  constexpr std::array kFatal{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGKILL, SIGSEGV, SIGTRAP};
  return std::ranges::find(kFatal, exit_status - 128) != kFatal.end();
}

}  // namespace

bool has_child_processes() { return true; }

// The child is in a process group whose leader is a shell. That waits for our end of the lifeline
// to close, and then kills the group.
struct ChildProcess::Handles {
  ~Handles() {
    if (leader != 0) kill(-leader, SIGKILL);
    if (child != 0) kill(child, SIGKILL);  // It may have left the group.
    for (const pid_t process : {child, leader}) {
      while (process != 0 && waitpid(process, nullptr, 0) < 0 && errno == EINTR) {
      }
    }
    if (null_device >= 0) close(null_device);
  }

  Pipe output;
  Pipe lifeline;
  int null_device = -1;
  pid_t leader = 0;
  pid_t child = 0;  // 0 once it has ended.
  rusage final_usage{};
};

ChildProcess::ChildProcess(const std::vector<std::string>& command)
    : handles_(std::make_unique<Handles>()) {
  Handles& own = *handles_;
  own.null_device = open(_PATH_DEVNULL, O_RDWR | O_CLOEXEC);
  if (own.null_device < 0) throw std::system_error(last_error());
  own.leader = spawn({_PATH_BSHELL, "-c", "read line; kill -s KILL 0"}, 0, own.lifeline.reader(),
                     own.null_device);
  own.child = spawn(command, own.leader, own.null_device, own.output.writer());
}

ChildProcess::~ChildProcess() = default;

std::optional<ChildProcess::Exit> ChildProcess::poll() {
  int status = 0;
  const pid_t ended = wait4(handles_->child, &status, WNOHANG, &handles_->final_usage);
  if (ended == 0) return std::nullopt;
  handles_->child = 0;
  if (ended < 0) throw std::system_error(last_error());
  if (WIFSIGNALED(status)) return Exit{.signal = WTERMSIG(status), .is_crash = true};
  return Exit{.status = WEXITSTATUS(status), .is_crash = stands_for_crash(WEXITSTATUS(status))};
}

std::string ChildProcess::read_output(std::chrono::milliseconds wait) {
  pollfd request{.fd = handles_->output.reader(), .events = POLLIN};
  if (::poll(&request, 1, static_cast<int>(wait.count())) <= 0) return {};
  std::string text(size_t{1} << 16, '\0');
  text.resize(std::max<ssize_t>(read(request.fd, text.data(), text.size()), 0));
  return text;
}

uint64_t ChildProcess::sample_peak_resident_bytes() const {
  // The final figure catches a peak between two samples, but is ours if that is larger.
  rusage own{};
  getrusage(RUSAGE_SELF, &own);
  const rusage& last = handles_->final_usage;
  return std::max(sample_resident_bytes(handles_->leader, handles_->child),
                  last.ru_maxrss > own.ru_maxrss ? peak_resident_bytes(last) : 0);
}

}  // namespace keel::platform
