#include "src/tools/report/profile/diff.h"

#include <algorithm>
#include <map>

#include "src/tools/common/failure.h"
#include "src/tools/common/names.h"
#include "src/tools/report/profile/saved.h"

namespace keel::tools {
namespace {

struct SavedTime {
  double ms = 0;
  double noise_ms = 0;
};

struct SavedOperator {
  keel_id id;
  std::string type;
  std::string name;
  std::string how;
  SavedTime time;
};

struct SavedProfile {
  SavedTime total;
  int64_t threads = 0;
  int64_t runs = 0;
  bool was_busy = false;
  std::string cpu;
  std::map<std::string, SavedOperator> operators;
};

keel_id read_id(JsonView op) {
  return {static_cast<int32_t>(op["subgraph"].integer()),
          static_cast<int32_t>(op["index"].integer())};
}

// Repeating a whole measurement moves it by a little more than the runs within one do.
SavedTime read_time(JsonView object, std::string_view key) {
  constexpr double kLeastNoise = 0.005;
  const double ms = object[key].number();
  const double noise_ms = object["noise_ms"].number();
  if (!(ms >= 0 && noise_ms >= 0)) reject("a time is missing or negative");
  return {ms, std::max(noise_ms, kLeastNoise * ms)};
}

SavedProfile read_profile(JsonView document) {
  expect_format(document, kProfileFormat, kProfileVersion);
  SavedProfile profile{.total = read_time(document, "total_ms"),
                       .threads = document["threads"].integer(),
                       .runs = document["runs"].integer(),
                       .was_busy = document.has("was_busy") && document["was_busy"].boolean()};
  for (const char* key : {"roofline", "device"}) {
    if (document.has(key)) profile.cpu = document[key]["cpu"].text();
  }
  std::map<int64_t, std::string> kernels;
  for (const JsonView step : document["steps"].items()) {
    for (const JsonView op : step["operators"].items()) {
      kernels[key_of(read_id(op))] = step["backend"].text() + " " + step["kernel"].text();
    }
  }
  std::map<std::string, int> namesakes;
  for (const JsonView op : document["operators"].items()) {
    SavedOperator saved{read_id(op), op["type"].text(), op["name"].text(), op["fate"].text(),
                        read_time(op, "ms")};
    if (const auto kernel = kernels.find(key_of(saved.id)); kernel != kernels.end()) {
      saved.how = kernel->second;
    }
    const std::string key = fmt::format("{} {} {}", saved.id.subgraph, saved.type, saved.name);
    profile.operators.emplace(fmt::format("{} {}", namesakes[key]++, key), std::move(saved));
  }
  return profile;
}

SavedProfile load_profile(const std::string& path) {
  const std::string text = read_profile_file(path);
  return about(path, [&] { return read_profile(Json::parse(text).view()); });
}

TimeChange change_of(SavedTime before, SavedTime after) {
  return {before.ms, after.ms, before.noise_ms + after.noise_ms};
}

std::vector<std::string> find_warnings(const SavedProfile& before, const SavedProfile& after) {
  constexpr int64_t kFewRuns = 5;
  std::vector<std::string> warnings;
  if (before.threads != after.threads) {
    warnings.push_back(
        fmt::format("The threads differ: {} and {}.", before.threads, after.threads));
  }
  if (!before.cpu.empty() && !after.cpu.empty() && before.cpu != after.cpu) {
    warnings.push_back(fmt::format("The CPUs differ: {} and {}.", before.cpu, after.cpu));
  }
  if (before.was_busy || after.was_busy) {
    warnings.emplace_back("A profile was taken on a busy machine, so its times are rough.");
  }
  if (std::min(before.runs, after.runs) < kFewRuns) {
    warnings.push_back(
        fmt::format("A profile has under {} runs, too few to know its noise.", kFewRuns));
  }
  return warnings;
}

}  // namespace

ProfileDiff diff_profiles(const std::string& before_path, const std::string& after_path) {
  SavedProfile before = load_profile(before_path);
  const SavedProfile after = load_profile(after_path);
  ProfileDiff diff{.total = change_of(before.total, after.total),
                   .warnings = find_warnings(before, after)};
  for (const auto& [key, op] : after.operators) {
    const auto earlier = before.operators.extract(key);
    const OperatorChange change{
        op.id,   op.type,
        op.name, earlier ? earlier.mapped().how : "",
        op.how,  change_of(earlier ? earlier.mapped().time : SavedTime(), op.time)};
    if (earlier) ++diff.matched;
    if (!earlier || change.time.exceeds_noise()) diff.changes.push_back(change);
  }
  for (const auto& [key, op] : before.operators) {
    diff.changes.push_back({op.id, op.type, op.name, op.how, "", change_of(op.time, {})});
  }
  std::stable_sort(diff.changes.begin(), diff.changes.end(), [](const auto& a, const auto& b) {
    return std::abs(a.time.delta_ms()) > std::abs(b.time.delta_ms());
  });
  return diff;
}

}  // namespace keel::tools
