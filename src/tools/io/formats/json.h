// JSON documents. nlohmann-json does the work, behind these handles because it is slow to compile.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace keel::tools {

// A look into a document. Asking for what is not there rejects the document.
class JsonView {
 public:
  explicit JsonView(const nlohmann::ordered_json& value) : value_(&value) {}

  // False for a member that is null.
  bool has(std::string_view key) const;
  bool is_object() const;
  bool is_text() const;
  bool is_boolean() const;
  JsonView operator[](std::string_view key) const;
  std::vector<JsonView> items() const;
  std::vector<std::string> keys() const;
  std::string text() const;
  bool boolean() const;
  int64_t integer() const;
  double number() const;  // NaN for null.

 private:
  friend class Json;

  const nlohmann::ordered_json* value_;
};

// Members keep their order. NaN and the infinities are written as null.
class Json {
 public:
  struct Member;

  Json();  // null
  Json(bool value);
  Json(int64_t value);
  Json(double value);
  Json(std::string_view value);
  Json(const char* value) : Json(std::string_view(value)) {}
  Json(const std::string& value) : Json(std::string_view(value)) {}
  template <std::integral Integer>
  Json(Integer value) : Json(static_cast<int64_t>(value)) {}
  template <typename Value>
  Json(const std::optional<Value>& value) : Json(value ? Json(*value) : Json()) {}
  explicit Json(JsonView value);  // A copy.
  Json(Json&&) noexcept;
  Json& operator=(Json&&) noexcept;
  ~Json();

  static Json object(std::initializer_list<Member> members);
  static Json array();
  template <typename Range, typename Convert = std::identity>
  static Json array(const Range& range, Convert convert = {}) {
    Json result = array();
    for (const auto& each : range) result.push(convert(each));
    return result;
  }
  // Rejects a document past the limits of nesting and members that docs/limits.md states.
  static Json parse(std::string_view text);

  Json& set(std::string_view key, Json value);
  void push(Json value);

  JsonView view() const { return JsonView(*value_); }
  // ASCII on one line, so that no terminal acts on it. Invalid UTF-8 becomes U+FFFD.
  std::string dump() const;
  // The same, indented, and with a line break at its end.
  std::string indented() const;

 private:
  std::unique_ptr<nlohmann::ordered_json> value_;
};

struct Json::Member {
  std::string_view key;
  mutable Json value;  // So that it can be moved out of an initializer list.
};

// Reads an object whose members are long lists, and holds only one of their objects at a time.
// Returns the keys of its members.
std::vector<std::string> visit_json_lists(
    std::string_view text, const std::function<void(const std::string& key, JsonView item)>& visit);

// Rejects a stored document unless its "format" and "version" are these.
void expect_format(JsonView document, std::string_view format, int64_t version);

}  // namespace keel::tools
