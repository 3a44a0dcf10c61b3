#include "src/tools/io/formats/zip.h"

#include <minizip/unzip.h>

#include <new>

#include "src/tools/common/failure.h"
#include "src/tools/common/text.h"

namespace keel::tools {
namespace {

struct MemoryFile {
  std::string_view bytes;
  uint64_t position = 0;
};

MemoryFile& file_of(void* stream) { return *static_cast<MemoryFile*>(stream); }

// minizip hands the "path" to the function that opens it, so a MemoryFile can stand there.
zlib_filefunc64_def memory_functions() {
  zlib_filefunc64_def functions{};
  functions.zopen64_file = [](void*, const void* path, int) -> void* {
    return new (std::nothrow) MemoryFile(*static_cast<const MemoryFile*>(path));
  };
  functions.zread_file = [](void*, void* stream, void* target, uLong size) {
    auto& [bytes, position] = file_of(stream);
    const size_t count = bytes.copy(static_cast<char*>(target), size, position);
    position += count;
    return static_cast<uLong>(count);
  };
  functions.ztell64_file = [](void*, void* stream) -> ZPOS64_T { return file_of(stream).position; };
  functions.zseek64_file = [](void*, void* stream, ZPOS64_T offset, int origin) -> long {
    auto& [bytes, position] = file_of(stream);
    if (origin == ZLIB_FILEFUNC_SEEK_CUR) offset += position;
    if (origin == ZLIB_FILEFUNC_SEEK_END) offset += bytes.size();
    if (offset > bytes.size()) return -1;
    position = offset;
    return 0;
  };
  functions.zclose_file = [](void*, void* stream) {
    delete &file_of(stream);
    return 0;
  };
  functions.zerror_file = [](void*, void*) { return 0; };
  return functions;
}

}  // namespace

Zip::Zip(const std::string& path) : Zip(unzOpen64(path.c_str())) {}

Zip Zip::in_memory(std::string_view bytes) {
  const MemoryFile file{bytes};
  zlib_filefunc64_def functions = memory_functions();
  return Zip(unzOpen2_64(&file, &functions));
}

Zip::Zip(void* archive) : archive_(archive, unzClose) {
  if (!archive_) return;
  for (int status = unzGoToFirstFile(archive_.get()); status == UNZ_OK;
       status = unzGoToNextFile(archive_.get())) {
    char name[1024] = {};
    unzGetCurrentFileInfo64(archive_.get(), nullptr, name, sizeof name - 1, nullptr, 0, nullptr, 0);
    unz64_file_pos place{};
    unzGetFilePos64(archive_.get(), &place);
    places_.try_emplace(members_.emplace_back(name),
                        DirectoryPlace{place.pos_in_zip_directory, place.num_of_file});
  }
}

std::string Zip::read(const std::string& member, size_t limit) {
  const auto found = places_.find(member);
  if (found == places_.end()) reject("the archive has no '{}'", member);
  const unz64_file_pos place{found->second.offset, found->second.number};
  if (unzGoToFilePos64(archive_.get(), &place) != UNZ_OK ||
      unzOpenCurrentFile(archive_.get()) != UNZ_OK) {
    reject("cannot unpack '{}'", member);
  }
  std::string bytes;
  char block[1 << 16];
  int count = 0;
  while ((count = unzReadCurrentFile(archive_.get(), block, sizeof block)) > 0) {
    bytes.append(block, count);
    if (bytes.size() > limit) reject("'{}' is larger than {}", member, format_bytes(limit));
  }
  if (unzCloseCurrentFile(archive_.get()) != UNZ_OK || count < 0) {
    reject("'{}' is damaged in the archive", member);
  }
  return bytes;
}

}  // namespace keel::tools
