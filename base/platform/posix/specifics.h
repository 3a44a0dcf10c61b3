// Where POSIX systems differ. linux/ and apple/ each implement these for the files of this folder.
#pragma once

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/types.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace keel::platform {

timespec modification_time(const struct stat& status);
timespec status_change_time(const struct stat& status);

bool sync_descriptor(int descriptor);

void prefer_huge_pages(std::byte* memory, size_t bytes);
void avoid_huge_pages(std::byte* memory, size_t bytes);

// The ends to read and to write, which child processes do not inherit.
bool open_pipe(std::array<int, 2>& ends);

uint64_t peak_resident_bytes(const rusage& usage);

// What `child` and the members of `group` but its leader hold together now, or the most that one of
// them has held. 0 if that is not known.
uint64_t sample_resident_bytes(pid_t group, pid_t child);

}  // namespace keel::platform
