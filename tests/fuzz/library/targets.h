// The library's parsers, each given bytes that may be anything.
#pragma once

#include <string_view>

namespace keel::fuzz {

// Opens the model, describes it, plans it, and runs it within bounds.
void run_model(std::string_view bytes);
// Opens a .litertlm or a .task, and generates with it if it can.
void open_container(std::string_view bytes);
void restore_conversation(std::string_view bytes);
void read_cache_file(std::string_view bytes);
void read_journal(std::string_view bytes);
// As the records of winners, and as the log of trials.
void read_tuning_records(std::string_view bytes);
// Runs a small model with the choice.
void read_precision_record(std::string_view bytes);

}  // namespace keel::fuzz
