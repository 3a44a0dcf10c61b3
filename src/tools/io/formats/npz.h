#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "src/tools/io/array.h"
#include "src/tools/io/formats/zip.h"

namespace keel::tools {

// NumPy's archive of named arrays.
class Npz {
 public:
  explicit Npz(const std::string& path) : zip_(path) {}
  explicit Npz(std::unique_ptr<const std::string> bytes)
      : bytes_(std::move(bytes)), zip_(Zip::in_memory(*bytes_)) {}

  std::vector<std::string> names() const;
  // The first of `name`, <stem>_<index> and arr_<index> that the archive has.
  std::optional<std::string> find(std::string_view name, std::string_view stem, size_t index) const;
  Array read(const std::string& name, keel_type opaque_type);

 private:
  std::unique_ptr<const std::string> bytes_;  // Null for an archive that stays in its file.
  Zip zip_;
};

// An .npz, whose arrays are read as they are asked for, or else all the bytes of another file.
struct ArchiveOrBytes {
  std::optional<Npz> archive;
  std::string bytes;
};

ArchiveOrBytes open_archive_or_read(const std::string& path);

}  // namespace keel::tools
