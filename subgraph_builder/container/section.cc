#include "subgraph_builder/container/section.h"

namespace keel::core {

void add_section(std::vector<Section>& sections, Section section) {
  if (sections.size() == kMaxSections) {
    fail(KEEL_UNSUPPORTED, "the file is past the limit of ", kMaxSections, " sections");
  }
  if (section.name.size() > kMaxSectionNameBytes) {
    fail(KEEL_UNSUPPORTED, "the name of section ", Quoted{section.name}, " is past the limit of ",
         kMaxSectionNameBytes, " bytes");
  }
  require(section.name.find('\0') == std::string::npos, "the name of section ",
          Quoted{section.name}, " has a null character");
  sections.push_back(std::move(section));
}

}  // namespace keel::core
