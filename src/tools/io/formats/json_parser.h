// From JSON text to a document, for json.cc.
#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace keel::tools {

// Is given the key of one of the document's own members, and an object in that member.
using JsonItemVisitor =
    std::function<void(const std::string& key, const nlohmann::ordered_json& item)>;

// Rejects text past the limits of nesting and members that docs/limits.md states. With a visitor,
// the lists that are the document's own members are left empty.
void parse_json(std::string_view text, nlohmann::ordered_json& document,
                const JsonItemVisitor& visit = {});

}  // namespace keel::tools
