#include "src/compat/delegate/session.h"

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <system_error>
#include <utility>

namespace keel::delegate {
namespace {

// Windows would take a plain string for text in its code page.
std::filesystem::path path_of(const std::string& utf8) {
  return std::u8string(utf8.begin(), utf8.end());
}

// "profile.json", "profile.2.json" and so on.
std::string numbered(std::string path, size_t number) {
  if (number == 1) return path;
  const size_t extension = path_of(path).extension().u8string().size();
  return path.insert(path.size() - extension, "." + std::to_string(number));
}

}  // namespace

Session::Session(Division::Shared division, int32_t threads, std::string profile_path)
    : division_(std::move(division)), profile_path_(std::move(profile_path)) {
  const Workspace workspace;
  const ThreadPool pool(threads);
  RunnerOptions options{.workspace = workspace.get(), .thread_pool = pool.get()};
  for (size_t part = 0; part < division_->parts().size(); ++part) {
    runners_.push_back(division_->make_runner(part, options));
    options.share_state_with = runners_.front().get();
  }
  if (profile_path_.empty()) return;
  // Now a failure can still reach the caller.
  if (!std::ofstream(path_of(profile_path_), std::ios::app)) {
    throw std::system_error(errno, std::generic_category(), "profile_path cannot be written");
  }
}

Session::~Session() {
  try {
    size_t number = 0;
    for (const auto& [part, recording] : recordings_) {
      recording.save(numbered(profile_path_, ++number));
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "Keel's delegate: the profile was not saved: %s\n", error.what());
  }
}

void Session::run(size_t part) {
  runners_[part].run({.profile = !profile_path_.empty()});
  if (!profile_path_.empty()) record(part);
}

void Session::record(size_t part) {
  if (!recordings_.contains(part)) {
    std::string title = "Node " + std::to_string(part + 1) + " of " +
                        std::to_string(runners_.size()) + " of Keel's delegate";
    if (division_->is_sliced()) title += ", which " + division_->describe_numbering(part);
    recordings_.emplace(part, Recording(division_->runnable(), {.model_name = title.c_str()}));
  }
  recordings_.at(part).add(runners_[part]);
}

}  // namespace keel::delegate
