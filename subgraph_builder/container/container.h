#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "subgraph_builder/container/language_info.h"
#include "subgraph_builder/container/section.h"
#include "weights/mapped_file.h"

namespace keel::core {

// The file that a caller opened, which the models in it share. A .litertlm or a .task has sections.
// Any other file has none, and is taken for a model. Opening throws if the sections are damaged.
class Container {
 public:
  explicit Container(const std::string& path);
  explicit Container(std::shared_ptr<const MappedFile> mapping);
  // The caller's memory must outlive it.
  explicit Container(std::span<const std::byte> borrowed);

  std::span<const std::byte> bytes() const { return bytes_; }
  // Null for a caller's memory.
  const std::shared_ptr<const MappedFile>& mapping() const { return mapping_; }
  // As keel_container_info has it.
  const char* format() const { return format_; }
  std::span<const Section> sections() const { return sections_; }
  const LanguageInfo& language() const { return language_; }

  // The first of that name, in either case of letters, or null.
  const Section* find(std::string_view name) const;
  // The model of that name, or without one the language model or the only model. Null stands for
  // the whole of a file without sections.
  const Section* choose_model(const char* name) const;

  // Maps a file that a model names. Throws unless it lies in the container's folder.
  std::shared_ptr<const MappedFile> map_neighbour(std::string_view name) const;

 private:
  void read_sections();
  std::string list_models() const;

  std::string path_;  // Absolute, or empty.
  std::shared_ptr<const MappedFile> mapping_;
  std::span<const std::byte> bytes_;
  const char* format_ = nullptr;
  std::vector<Section> sections_;
  LanguageInfo language_;
};

}  // namespace keel::core
