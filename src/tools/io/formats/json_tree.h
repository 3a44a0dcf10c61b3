// Changes to nlohmann-json's values that can fail for lack of memory. The library's own cannot: its
// destructor allocates for a value that holds others, and so ends the process while it unwinds.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace keel::tools::json_tree {

using Document = nlohmann::ordered_json;

// Empties a list or an object, after which its destructor allocates nothing.
inline void dismantle(Document& value) noexcept {
  if (auto* items = value.get_ptr<Document::array_t*>()) {
    for (Document& item : *items) dismantle(item);
    items->clear();
  } else if (auto* members = value.get_ptr<Document::object_t*>()) {
    for (auto& [name, member] : *members) dismantle(member);
    members->clear();
  }
}

// The place for a member's new value. The object grows without the copies that it would make.
inline Document& emptied_member(Document& object, const std::string& key) {
  if (object.is_null()) object = Document::object();
  auto& members = object.get_ref<Document::object_t&>();
  if (members.size() == members.capacity()) {
    Document::object_t larger;
    larger.reserve(2 * members.size() + 1);
    for (const auto& [name, value] : members) larger.emplace_back(name, nullptr);
    auto target = larger.begin();
    for (auto& [name, value] : members) (target++)->second.swap(value);
    members.swap(larger);
  }
  Document& member = members[key];
  dismantle(member);
  return member;
}

// If it fails, `target` holds a part of the copy.
inline void copy(const Document& source, Document& target) {
  if (const auto* items = source.get_ptr<const Document::array_t*>()) {
    target = Document::array();
    for (const Document& item : *items) copy(item, target.emplace_back());
  } else if (const auto* members = source.get_ptr<const Document::object_t*>()) {
    target = Document::object();
    for (const auto& [name, member] : *members) copy(member, emptied_member(target, name));
  } else {
    target = source;
  }
}

}  // namespace keel::tools::json_tree
