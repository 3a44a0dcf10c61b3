// A profile as text, JSON, CSV and Model Explorer's node data.
#pragma once

#include <string>

#include "src/tools/io/formats/json.h"
#include "src/tools/report/profile/report.h"

namespace keel::tools {

inline constexpr size_t kDefaultProfileRows = 15;

// Each table has at most `rows` rows, and one for the rest.
std::string to_text(const ProfileReport& report, size_t rows);
// The saved document, with all that was derived from it.
Json to_json(const ProfileReport& report);
// One row for each step.
std::string to_csv(const ProfileReport& report);
// Each operator's time, for Model Explorer to colour its graph by.
std::string to_node_data(const ProfileReport& report);

std::string describe_memory(const keel_memory_usage& memory);
Json to_json(const keel_memory_usage& memory);

}  // namespace keel::tools
