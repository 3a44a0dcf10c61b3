// The metrics of an evaluation, worked out from its counts, in one form for text, JSON and the
// page.
#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "src/tools/eval/results.h"

namespace keel::tools {

inline double ratio(int64_t part, int64_t whole) {
  return whole == 0 ? NAN : static_cast<double>(part) / whole;
}

// All values are shares from 0 to 1, or NaN where there is nothing to count.
struct Metric {
  std::string key;
  std::string title;
  double value = 0;
  std::string meaning;  // Only the few that lead a report have one.
};

struct MetricColumn {
  const char* key;
  const char* title;
};

struct MetricRow {
  std::optional<int64_t> index;
  std::string label;
  int64_t count = 0;
  std::vector<double> values;
};

// Its first column is the one that says how weak a row is.
struct MetricTable {
  const char* key;
  const char* title;
  const char* unit;  // Of a row's count.
  std::vector<MetricColumn> columns;
  std::vector<MetricRow> rows;
};

struct NamedCurve {
  std::string title;
  std::array<double, kRecallCount> precision{};
};

struct Figures {
  std::vector<Metric> metrics;
  std::vector<MetricTable> tables;
  std::vector<NamedCurve> curves;        // Means over the classes.
  std::vector<NamedCurve> class_curves;  // At the lowest threshold.
};

// A classification has counts of its own, and here only its agreement with references.
Figures figures_of(const Evaluation& evaluation);

}  // namespace keel::tools
