#pragma once

#include <map>
#include <string>
#include <vector>

#include "keel/keel.hpp"
#include "keel/recording.hpp"
#include "src/compat/delegate/division.h"

namespace keel::delegate {

// What the parts of one interpreter share: threads, a workspace, and resources.
class Session {
 public:
  // With a `profile_path`, it saves the profile of each part that ran when it is destroyed.
  Session(Division::Shared division, int32_t threads, std::string profile_path);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  const Division& division() const { return *division_; }
  Runner& runner(size_t part) { return runners_[part]; }
  void run(size_t part);

 private:
  void record(size_t part);

  Division::Shared division_;
  std::vector<Runner> runners_;
  std::string profile_path_;
  std::map<size_t, Recording> recordings_;  // By part.
};

}  // namespace keel::delegate
