// Named entities, from tags such as B-PER and I-PER.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "src/tools/tasks/answer.h"

namespace keel::tools {

struct Entity {
  std::string type;
  size_t first = 0;  // Positions of its tokens.
  size_t last = 0;

  bool operator==(const Entity&) const = default;
};

// True if a label begins with B- or I-.
bool has_entity_tags(const Labels& labels);

// As the CoNLL shared tasks count them, for IOB, IOBES and BILOU tags: an I- that continues nothing
// begins an entity.
std::vector<Entity> find_entities(std::span<const TokenClass> tokens, const Labels& labels);

}  // namespace keel::tools
