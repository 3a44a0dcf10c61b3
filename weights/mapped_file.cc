#include "weights/mapped_file.h"

#include <algorithm>
#include <filesystem>
#include <system_error>

#include "base/error.h"
#include "base/platform/file.h"
#include "base/platform/path.h"

namespace keel::core {
namespace {

using platform::File;

[[noreturn]] void fail_to(const char* action, const std::string& name) {
  const std::error_code error = platform::last_error();
  fail(error == std::errc::not_enough_memory ? KEEL_OUT_OF_MEMORY : KEEL_IO_ERROR, "cannot ",
       action, " ", name, ": ", error.message());
}

Digest inode_of(const platform::FileStatus& status) {
  return digest_of(status.device, status.inode);
}

}  // namespace

MappedFile::MappedFile(const std::string& path) {
  const std::string name = concat(Quoted{path});
  const File file(path, File::Mode::kReadThroughLinks);
  if (!file) fail_to("open", name);
  map(file, 0, 0, name);
  std::error_code ignored;
  path_ =
      platform::path_to_utf8(std::filesystem::absolute(platform::path_from_utf8(path), ignored));
  location_ = digest_of(path_);
}

MappedFile::MappedFile(int descriptor, uint64_t offset, uint64_t length)
    : MappedFile(File::borrow(descriptor), offset, length, concat("descriptor ", descriptor)) {}

MappedFile::MappedFile(const File& file, uint64_t offset, uint64_t length,
                       const std::string& name) {
  map(file, offset, length, name);
}

void MappedFile::map(const File& file, uint64_t offset, uint64_t length, const std::string& name) {
  using Type = std::filesystem::file_type;
  const std::optional<platform::FileStatus> status = file.status();
  if (!status) fail_to("read", name);
  if (status->type != Type::regular) {
    fail(KEEL_IO_ERROR, name,
         status->type == Type::directory ? " is a folder" : " is not a regular file");
  }
  require_argument(offset <= status->bytes && length <= status->bytes - offset, name, " has ",
                   status->bytes, " bytes, too few for ", length, " at offset ", offset);
  if (length == 0) length = status->bytes - offset;
  stamp_ = FileStamp(*status, offset, length);
  inode_ = inode_of(*status);
  location_ = inode_.with(offset);
  if (length != 0 && mapping_.emplace(file, offset, length).bytes().empty()) fail_to("map", name);
}

MappedFile::Change MappedFile::change_since_mapped() const {
  if (path_.empty()) return Change::kUnknown;
  const auto now = File(path_, File::Mode::kReadThroughLinks).status();
  if (!now || inode_of(*now) != inode_) return Change::kUnknown;
  return FileStamp(*now, 0, bytes().size()).digest == stamp_.digest ? Change::kNone
                                                                    : Change::kModified;
}

void MappedFile::release_pages(std::span<const std::byte> range) const {
  if (mapping_) mapping_->release_pages(range);
}

Digest MappedFile::digest(std::span<const std::byte> range) const {
  return digest_in_chunks(range, [&](std::span<const std::byte> chunk) { release_pages(chunk); });
}

Digest digest_in_chunks(std::span<const std::byte> bytes,
                        FunctionRef<void(std::span<const std::byte>)> after_chunk) {
  constexpr size_t kChunkBytes = size_t{4} << 20;
  Digest digest;
  for (size_t at = 0; at < bytes.size(); at += kChunkBytes) {
    const auto chunk = bytes.subspan(at, std::min(kChunkBytes, bytes.size() - at));
    digest = digest.with_bytes(chunk.data(), chunk.size());
    after_chunk(chunk);
  }
  return digest;
}

}  // namespace keel::core
