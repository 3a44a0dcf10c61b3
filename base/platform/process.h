// This process.
#pragma once

#include <cstdint>
#include <cstdio>
#include <string_view>

namespace keel::platform {

// No two live processes have the same, and a forked copy has another than its parent.
uint64_t process_id();

// The most memory that it has had resident. 0 if that is not known.
uint64_t peak_resident_bytes();

// How long the calling thread has had a CPU. Always 0 where the system cannot tell that to within
// microseconds.
uint64_t thread_cpu_nanoseconds();

// The rest is for programs. A library leaves these matters to its app.

// Standard output and error then take UTF-8 and escape sequences, and change no line ending.
void prepare_standard_streams();

bool is_terminal(std::FILE* stream);

// Ctrl-C then calls `handler` and disturbs no call to the system. The handler may run on any thread
// at any moment, so it may use only lock-free atomics and exit_at_once.
void set_interrupt_handler(void (*handler)());

// A write past the limit on file size then fails, where it would have ended the process. Child
// processes are left as they were.
void survive_file_size_limit();

// Writes to standard error and ends the process, with no destructors and no flushing.
[[noreturn]] void exit_at_once(int status, std::string_view message);

}  // namespace keel::platform
