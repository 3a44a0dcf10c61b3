// A command is a row of a table: its name, its help, its options and the function that runs it.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "src/tools/common/failure.h"

namespace keel::cli {

using namespace tools;  // The program is only their front.

enum ExitStatus : int { kSuccess = 0, kFailure = 1, kWrongUsage = 2, kBadModel = 3 };

struct Option {
  // "--runs", with aliases after commas; or "MODEL" for a positional argument.
  const char* names;
  // What the help calls the value. Null for a switch, and for a positional argument.
  const char* value;
  const char* help;
  bool repeats = false;
};

// Options under one heading of the help. Without a title, the help leaves them out.
struct OptionGroup {
  const char* title;
  std::vector<Option> options;
};

// What the user typed, looked up by an option's first name. An option that was not given, or that
// the command does not have, is absent. A value that does not parse is rejected by name.
class Arguments {
 public:
  using Values = std::vector<std::string>;

  void set(std::string_view name, Values values);
  void append(const std::string& name, std::string value) {
    values_[name].push_back(std::move(value));
  }

  bool has(std::string_view name) const { return !all(name).empty(); }
  const Values& all(std::string_view name) const;
  const std::string& required(std::string_view name) const;
  std::string text(std::string_view name, std::string_view fallback = "") const;
  std::optional<std::string> text_if_given(std::string_view name) const;
  // True for a switch that is on; `--name=false` turns one off.
  bool flag(std::string_view name, bool fallback = false) const;
  int64_t integer(std::string_view name, int64_t fallback, int64_t least = 0,
                  int64_t most = std::numeric_limits<int32_t>::max()) const;
  double number(std::string_view name, double fallback, double least = 0) const;
  // Of a table: --top, where 0 stands for all.
  size_t rows(int64_t fallback) const;
  // Such as 4096, 64M or 1.5GiB. Zero when absent.
  size_t byte_count(std::string_view name) const;
  // Such as 0.5,1,2. Empty when absent.
  std::vector<double> numbers(std::string_view name) const;
  // The position of the value among `choices`. The first is the default.
  size_t choice(std::string_view name, std::initializer_list<std::string_view> choices) const;

 private:
  std::map<std::string, Values, std::less<>> values_;
};

struct Command {
  const char* name;
  const char* summary;
  const char* examples;
  std::vector<OptionGroup> groups;
  ExitStatus (*run)(const Arguments& arguments);
};

inline constexpr Option kModelArgument{"MODEL", nullptr, "The .tflite, .litertlm or .task file"};
inline constexpr Option kHtmlOption{"--html", "FILE", "Also write a page that works offline"};
inline constexpr Option kJsonOption{"--json", nullptr, "Print one JSON document and nothing else"};

}  // namespace keel::cli
