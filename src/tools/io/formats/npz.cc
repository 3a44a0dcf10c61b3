#include "src/tools/io/formats/npz.h"

#include "src/tools/common/failure.h"
#include "src/tools/io/files.h"
#include "src/tools/io/npy.h"

namespace keel::tools {
namespace {

const std::string kSuffix = ".npy";

}  // namespace

std::vector<std::string> Npz::names() const {
  std::vector<std::string> names;
  for (const std::string& member : zip_.members()) {
    if (member.ends_with(kSuffix))
      names.push_back(member.substr(0, member.size() - kSuffix.size()));
  }
  if (names.empty()) reject("the archive is damaged, or holds no array");
  return names;
}

std::optional<std::string> Npz::find(std::string_view name, std::string_view stem,
                                     size_t index) const {
  for (const std::string& each :
       {std::string(name), fmt::format("{}_{}", stem, index), fmt::format("arr_{}", index)}) {
    if (zip_.has(each + kSuffix)) return each;
  }
  return std::nullopt;
}

Array Npz::read(const std::string& name, keel_type opaque_type) {
  return decode_npy(zip_.read(name + kSuffix, size_t{4} << 30), opaque_type);
}

ArchiveOrBytes open_archive_or_read(const std::string& path) {
  constexpr std::string_view kZipMagic = "PK\3\4";
  FileStream file(path, "rb");
  std::string bytes;
  file.read(bytes, kZipMagic.size());
  const bool is_archive = bytes == kZipMagic;
  if (is_archive && is_regular_file(path)) return {.archive = Npz(path)};
  file.read(bytes);
  if (is_archive) return {.archive = Npz(std::make_unique<const std::string>(std::move(bytes)))};
  return {.bytes = std::move(bytes)};
}

}  // namespace keel::tools
