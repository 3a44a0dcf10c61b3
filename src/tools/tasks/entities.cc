#include "src/tools/tasks/entities.h"

namespace keel::tools {
namespace {

bool has_prefix(std::string_view tag, std::string_view letters) {
  return tag.size() > 2 && tag[1] == '-' && letters.find(tag[0]) != letters.npos;
}

}  // namespace

bool has_entity_tags(const Labels& labels) {
  for (size_t i = 0; labels.has_names() && i < labels.size(); ++i) {
    if (has_prefix(labels.name(i), "BI")) return true;
  }
  return false;
}

std::vector<Entity> find_entities(std::span<const TokenClass> tokens, const Labels& labels) {
  std::vector<Entity> entities;
  bool is_open = false;
  for (const TokenClass& token : tokens) {
    const std::string tag = labels.name(token.label);
    if (tag == "O") {
      is_open = false;
      continue;
    }
    const std::string type = has_prefix(tag, "BIESLU") ? tag.substr(2) : tag;
    if (!is_open || has_prefix(tag, "BSU") || entities.back().type != type) {
      entities.push_back({type, token.position});
    }
    entities.back().last = token.position;
    is_open = !has_prefix(tag, "ESLU");
  }
  return entities;
}

}  // namespace keel::tools
