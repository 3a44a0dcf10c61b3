#include "src/fallback/marker.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cstdlib>
#include <mutex>
#include <vector>

namespace keel::core {
namespace {

constexpr char kRaised = '1';
constexpr char kLowered = '0';

thread_local bool is_distrusted = false;

// The markers that this process holds.
struct Held {
  pid_t process = getpid();
  std::mutex mutex;
  std::vector<Marker*> markers;
  bool is_exiting = false;
};

void lower_all();

Held& held() {
  // Never destroyed: guards' threads go on while the process exits.
  static Held* const kHeld = [] {
    std::atexit(lower_all);
    return new Held;
  }();
  return *kHeld;
}

void lower_all() {
  // The exit of a forked copy says nothing about its parent.
  if (is_distrusted || held().process != getpid()) return;
  const std::scoped_lock lock(held().mutex);
  held().is_exiting = true;
  for (Marker* marker : held().markers) marker->lower();
}

}  // namespace

std::unique_ptr<Marker> Marker::claim(const std::string& path) {
  Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  require_system(file.number() >= 0, "open", path);
  if (flock(file.number(), LOCK_EX | LOCK_NB) != 0) {
    require_system(errno == EWOULDBLOCK, "lock", path);
    return nullptr;
  }
  return std::make_unique<Marker>(std::move(file), path);
}

void Marker::distrust_this_thread() { is_distrusted = true; }

Marker::Marker(Descriptor file, std::string path) : file_(std::move(file)), path_(std::move(path)) {
  char state = kLowered;
  require_system(pread(file_.number(), &state, 1, 0) >= 0, "read", path_);
  was_left_raised_ = state == kRaised;
  const std::scoped_lock lock(held().mutex);
  if (held().process != getpid()) {
    held().process = getpid();
    held().markers.clear();
  }
  held().markers.push_back(this);
}

Marker::~Marker() {
  lower();
  fsync(file_.number());  // Or a later loss of power would look like a crash.
  const std::scoped_lock lock(held().mutex);
  std::erase(held().markers, this);
}

void Marker::raise() {
  const std::scoped_lock lock(held().mutex);
  if (!held().is_exiting)
    require_system(pwrite(file_.number(), &kRaised, 1, 0) == 1, "write", path_);
}

void Marker::raise_durably() {
  raise();
  require_system(fsync(file_.number()) == 0, "write", path_);
}

void Marker::lower() noexcept {
  // If this fails, the next launch errs towards the CPU.
  [[maybe_unused]] const auto written = pwrite(file_.number(), &kLowered, 1, 0);
}

}  // namespace keel::core
