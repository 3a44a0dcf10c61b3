#include "weights/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "weights/base/arithmetic.h"
#include "weights/base/error.h"

namespace keel::core {
namespace {

[[noreturn]] void fail_with_errno(const char* action, const std::string& name, int code) {
  fail(code == ENOMEM ? KEEL_OUT_OF_MEMORY : KEEL_IO_ERROR, "cannot ", action, " ", name, ": ",
       std::generic_category().message(code));
}

}  // namespace

MappedFile::MappedFile(const std::string& path) {
  const std::string name = concat(Quoted{path});
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) fail_with_errno("open", name, errno);
  try {
    map(descriptor, 0, 0, name);
  } catch (...) {
    close(descriptor);
    throw;
  }
  close(descriptor);
}

MappedFile::MappedFile(int descriptor, uint64_t offset, uint64_t length) {
  map(descriptor, offset, length, concat("descriptor ", descriptor));
}

MappedFile::~MappedFile() {
  if (!reservation_.empty()) munmap(reservation_.data(), reservation_.size());
}

void MappedFile::map(int descriptor, uint64_t offset, uint64_t length, const std::string& name) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0) fail_with_errno("read", name, errno);
  if (!S_ISREG(status.st_mode)) {
    fail(KEEL_IO_ERROR, name, S_ISDIR(status.st_mode) ? " is a folder" : " is not a regular file");
  }
  const auto file_size = static_cast<uint64_t>(status.st_size);
  require_argument(offset <= file_size && length <= file_size - offset, name, " has ", file_size,
                   " bytes, too few for ", length, " at offset ", offset);
  if (length == 0) length = file_size - offset;
  if (length == 0) return;

  // Reading a mapped page past the end of a file raises SIGBUS, so the padding is an anonymous
  // page.
  const auto page = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  const uint64_t lead = offset % page;
  const size_t reserved = round_up(lead + length, page) + page;
  void* base = mmap(nullptr, reserved, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) fail_with_errno("map", name, errno);
  if (mmap(base, lead + length, PROT_READ, MAP_PRIVATE | MAP_FIXED, descriptor,
           static_cast<off_t>(offset - lead)) == MAP_FAILED) {
    const int code = errno;
    munmap(base, reserved);
    fail_with_errno("map", name, code);
  }
  reservation_ = {static_cast<std::byte*>(base), reserved};
  bytes_ = reservation_.subspan(lead, length);
}

}  // namespace keel::core
