#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace keel::tools {

// A zip archive, which may follow other bytes, as a model's bundled files do.
class Zip {
 public:
  // A file that is no archive has no members.
  explicit Zip(const std::string& path);
  // The bytes must outlive it.
  static Zip in_memory(std::string_view bytes);

  const std::vector<std::string>& members() const { return members_; }
  bool has(const std::string& member) const { return places_.contains(member); }
  // Rejects a member that is damaged, or larger than `limit`.
  std::string read(const std::string& member, size_t limit);

 private:
  // Of a member's entry in the archive's directory.
  struct DirectoryPlace {
    uint64_t offset;
    uint64_t number;
  };

  // Takes over a handle of minizip's, which may be null.
  explicit Zip(void* archive);

  std::unique_ptr<void, int (*)(void*)> archive_;
  std::vector<std::string> members_;
  std::map<std::string, DirectoryPlace> places_;
};

}  // namespace keel::tools
