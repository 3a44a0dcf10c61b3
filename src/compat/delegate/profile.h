#pragma once

#include <compare>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "keel/keel.hpp"
#include "src/compat/delegate/division.h"

namespace keel::delegate {

// The times of an interpreter's runs, in the file's own operators. docs/migrating.md has the
// format.
class ProfileTotals {
 public:
  explicit ProfileTotals(const Division& division)
      : division_(division), parts_(division.parts().size()) {}

  void add(size_t part, const Profile& profile);
  bool is_empty() const { return fates_.empty(); }
  std::string to_json(int32_t threads) const;

 private:
  using OperatorId = std::pair<int32_t, int32_t>;

  // A step is the same from run to run if its kernel and its operators are.
  struct StepName {
    std::string kernel;
    std::string backend;
    std::string reason;
    std::vector<OperatorId> operators;

    auto operator<=>(const StepName&) const = default;
  };
  struct StepTotals {
    const StepName* name;
    uint64_t nanoseconds = 0;
    uint64_t executions = 0;
  };
  struct PartTotals {
    uint64_t runs = 0;
    uint64_t nanoseconds = 0;
    std::map<StepName, size_t> positions;
    std::vector<StepTotals> steps;  // In order of first execution.
  };
  class Writer;

  OperatorId origin(keel_id op) const;

  const Division& division_;
  std::vector<PartTotals> parts_;
  std::map<OperatorId, keel_fate> fates_;
};

}  // namespace keel::delegate
