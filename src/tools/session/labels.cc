#include "src/tools/session/labels.h"

#include <utf8proc.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <numeric>
#include <utility>

#include "src/tools/common/failure.h"
#include "src/tools/common/text.h"
#include "src/tools/io/files.h"
#include "src/tools/io/formats/zip.h"
#include "src/tools/session/label_file.h"
#include "src/tools/session/label_map.h"
#include "src/tools/session/metadata.h"
#include "src/tools/session/yolo_description.h"

namespace keel::tools {
namespace {

// Without case, and with accents in one form: macOS decomposes those in a folder's name.
std::string loosened(std::string_view text) {
  std::string key(trimmed(text));
  const std::unique_ptr<void, void (*)(void*)> folded(
      utf8proc_NFKC_Casefold(reinterpret_cast<const utf8proc_uint8_t*>(key.c_str())), std::free);
  if (folded) key = static_cast<const char*>(folded.get());
  std::replace(key.begin(), key.end(), '_', ' ');
  return key;
}

// "n01440764 tench, Tinca tinca" may be called by its WordNet id and by each synonym.
std::vector<std::string_view> synonyms_of(std::string_view name) {
  std::vector<std::string_view> synonyms = {name};
  constexpr size_t kIdLength = 9;
  if (name.size() > kIdLength && name[0] == 'n' && parse_integer(name.substr(1, kIdLength - 1))) {
    synonyms.push_back(name.substr(0, kIdLength));
    name.remove_prefix(kIdLength + 1);
  }
  for (const std::string_view part : split(name, ',')) synonyms.push_back(part);
  return synonyms;
}

// Levenshtein's.
size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

constexpr size_t kMostBundledBytes = size_t{64} << 20;

// It follows the model's own bytes, which may be a section of a container.
Zip bundle_of(const Session& session) {
  const keel_string content = session.model().info().content;
  return Zip::in_memory({content.data, content.size});
}

std::vector<std::string> lines_of_file(const LabelOptions& options) {
  if (is_yaml_file(*options.file)) return lines_of_yolo_names(options.content);
  if (auto lines = lines_of_label_map(options.content)) return std::move(*lines);
  if (extension_of(*options.file) == ".json") {
    reject("it is no whole list of names, and no names by number");
  }
  return lines_of(options.content);
}

// Makes labels of the options' file, or else of the model's `bundled` one.
template <typename Parse>
std::optional<Labels> parse_given_labels(const Session& session, const LabelOptions& options,
                                         const std::string& bundled, Observer& observer,
                                         Parse parse) {
  if (options.file) return about(*options.file, [&] { return parse(lines_of_file(options)); });
  const std::string description = bundled_yolo_description(session);
  try {
    const auto lines =
        description.empty() ? bundled_labels(session, bundled) : lines_of_yolo_names(description);
    if (!lines.empty()) return parse(lines);
  } catch (const Error& error) {
    observer.note_once(fmt::format("'{}' in the model is ignored: {}",
                                   description.empty() ? bundled : "names", error.what()));
  }
  return std::nullopt;
}

}  // namespace

Labels::Labels(std::vector<std::string> names) : names_(std::move(names)) {
  for (size_t i = 0; i < names_.size(); ++i) {
    if (names_[i].empty()) continue;
    exact_[names_[i]].push_back(i);
    for (const std::string_view synonym : synonyms_of(names_[i])) {
      std::vector<size_t>& classes = loose_[loosened(synonym)];
      if (classes.empty() || classes.back() != i) classes.push_back(i);
    }
  }
}

std::string Labels::name(size_t index) const {
  return index < size() && !names_[index].empty() ? names_[index] : std::to_string(index);
}

std::optional<size_t> Labels::look_up(const Index& index, std::string_view key,
                                      std::string_view text) const {
  const auto found = index.find(key);
  if (found == index.end()) return std::nullopt;
  const std::vector<size_t>& classes = found->second;
  if (classes.size() > 1) {
    reject("'{}' is ambiguous: it fits class {} ({}) and class {} ({}); use the number", text,
           classes[0], names_[classes[0]], classes[1], names_[classes[1]]);
  }
  return classes[0];
}

std::optional<size_t> Labels::find(std::string_view text) const {
  if (const auto named = look_up(exact_, text, text)) return named;
  if (const auto number = parse_number(text); number && *number == std::floor(*number)) {
    if (*number < 0 || *number >= static_cast<double>(size())) {
      reject("there is no class {}: the model's classes go from 0 to {}", text, size() - 1);
    }
    return static_cast<size_t>(*number);
  }
  return look_up(loose_, loosened(text), text);
}

std::vector<std::string> Labels::near_matches(std::string_view text) const {
  constexpr size_t kMostShown = 3;
  constexpr size_t kLongestCompared = 64;
  const std::string wanted = loosened(text).substr(0, kLongestCompared);
  std::vector<std::pair<size_t, size_t>> ranked;  // A distance and a class.
  for (const auto& [key, classes] : loose_) {
    const auto& [shorter, longer] =
        key.size() < wanted.size() ? std::tie(key, wanted) : std::tie(wanted, key);
    const size_t allowed = std::max<size_t>(longer.size() * 2 / 5, 1);
    const bool is_part = shorter.size() >= 3 && longer.find(shorter) != longer.npos;
    if (!is_part && longer.size() - shorter.size() > allowed) continue;
    const size_t distance = edit_distance(key, wanted);
    if (is_part || distance <= allowed) ranked.emplace_back(distance, classes[0]);
  }
  std::ranges::sort(ranked);
  std::vector<std::string> names;
  for (const auto& [distance, index] : ranked) {
    if (names.size() < kMostShown && std::ranges::count(names, names_[index]) == 0) {
      names.push_back(names_[index]);
    }
  }
  return names;
}

size_t scores_output(const Session& session, const LabelOptions& options) {
  const Runner& runner = session.runner();
  if (options.scores) {
    const std::optional<int64_t> index = parse_integer(*options.scores);
    if (!index) return runner.find_output(*options.scores);
    const int64_t last = static_cast<int64_t>(runner.output_count()) - 1;
    if (*index >= 0 && *index <= last) return *index;
    reject("--scores takes a whole number from 0 to {}, not '{}'", last, *options.scores);
  }
  const auto metadata = output_metadata(session.model(), runner, session.observer());
  for (size_t i = 0; i < metadata.size(); ++i) {
    if (!metadata[i].axis_labels.empty()) return i;
  }
  return 0;
}

std::vector<std::string> bundled_labels(const Session& session, const std::string& file) {
  if (file.empty()) return {};
  try {
    return lines_of(bundle_of(session).read(file, kMostBundledBytes));
  } catch (const Error& error) {
    session.observer().note_once(
        fmt::format("the labels in the model are ignored: {}", error.what()));
    return {};
  }
}

Labels load_labels(const Session& session, const LabelOptions& options, size_t output,
                   size_t classes) {
  Observer& observer = session.observer();
  const TensorMetadata metadata =
      output_metadata(session.model(), session.runner(), observer).at(output);
  const auto parse = [&](const std::vector<std::string>& lines) {
    return Labels(parse_labels(lines, classes, options.offset, observer));
  };
  auto labels = parse_given_labels(session, options, metadata.axis_labels, observer, parse);
  return labels ? std::move(*labels) : Labels(std::vector<std::string>(classes));
}

Labels load_open_labels(const Session& session, const LabelOptions& options, bool skips_background,
                        Observer& observer) {
  std::string bundled;
  for (const TensorMetadata& each : output_metadata(session.model(), session.runner(), observer)) {
    if (bundled.empty()) bundled = each.value_labels.empty() ? each.axis_labels : each.value_labels;
  }
  const auto parse = [&](const std::vector<std::string>& lines) {
    // A bundled file follows the model's own numbers.
    return Labels(
        parse_open_labels(lines, options.offset, skips_background && options.file, observer));
  };
  auto labels = parse_given_labels(session, options, bundled, observer, parse);
  return labels ? std::move(*labels) : Labels(std::vector<std::string>(kMostClasses));
}

std::string bundled_yolo_description(const Session& session) {
  Zip bundle = bundle_of(session);
  for (const char* name : {"metadata.json", "temp_meta.txt"}) {
    if (!bundle.has(name)) continue;
    try {
      std::string text = bundle.read(name, kMostBundledBytes);
      if (!yolo_values(text, "task").empty() && !yolo_values(text, "names").empty()) return text;
    } catch (const Error& error) {
      session.observer().note_once(
          fmt::format("'{}' in the model is ignored: {}", name, error.what()));
    }
  }
  return {};
}

std::vector<size_t> top_classes(std::span<const double> scores, size_t count) {
  std::vector<size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  count = std::min(count, order.size());
  const auto key = [&](size_t i) { return std::isnan(scores[i]) ? INFINITY : -scores[i]; };
  std::partial_sort(order.begin(), order.begin() + count, order.end(), [&](size_t a, size_t b) {
    return std::pair(key(a), a) < std::pair(key(b), b);
  });
  order.resize(count);
  return order;
}

}  // namespace keel::tools
