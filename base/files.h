// The platform's files, with failures as Errors.
#pragma once

#include <string>
#include <string_view>

#include "base/digest.h"
#include "base/platform/file.h"

namespace keel::core {

// Unless a call of the platform succeeded, fails with "cannot ACTION 'PATH'" and the system's
// reason.
void require_io(bool succeeded, const char* action, std::string_view path);

void write_atomically(const std::string& path, std::string_view content,
                      platform::File::Readers readers);

// 32 hexadecimal digits, those of `high` first.
std::string file_name_of(const Digest& digest);

}  // namespace keel::core
