#include "src/tools/io/formats/json.h"

#include <cmath>

#include "src/tools/common/failure.h"
#include "src/tools/io/formats/json_parser.h"
#include "src/tools/io/formats/json_tree.h"

namespace keel::tools {
namespace {

using json_tree::Document;

void expect(bool holds, std::string_view wanted, const Document& value) {
  if (!holds) reject("the JSON has a value of type {} where {} belongs", value.type_name(), wanted);
}

// Windows PowerShell's `>` saves a program's output so. The JSON that Keel writes is all ASCII.
std::string ascii_of_utf16(std::string_view units) {
  std::string text;
  for (size_t i = 0; i + 1 < units.size(); i += 2) {
    if (units[i + 1] != 0 || (units[i] & 0x80) != 0) reject("it is in UTF-16; save it as UTF-8");
    text += units[i];
  }
  return text;
}

struct Dismantle {
  void operator()(Document* value) const { json_tree::dismantle(*value); }
};

std::string dump_with(const Document& value, int indent) {
  return value.dump(indent, ' ', /*ensure_ascii=*/true, Document::error_handler_t::replace);
}

}  // namespace

bool JsonView::has(std::string_view key) const {
  const auto found = value_->find(std::string(key));
  return found != value_->end() && !found->is_null();
}

bool JsonView::is_object() const { return value_->is_object(); }
bool JsonView::is_text() const { return value_->is_string(); }
bool JsonView::is_boolean() const { return value_->is_boolean(); }

JsonView JsonView::operator[](std::string_view key) const {
  const auto found = value_->find(std::string(key));
  if (found == value_->end()) reject("the JSON lacks the field '{}'", key);
  return JsonView(*found);
}

std::vector<JsonView> JsonView::items() const {
  expect(value_->is_array(), "a list", *value_);
  std::vector<JsonView> items;
  for (const Document& item : *value_) items.emplace_back(item);
  return items;
}

std::vector<std::string> JsonView::keys() const {
  expect(is_object(), "an object", *value_);
  std::vector<std::string> keys;
  for (auto each = value_->begin(); each != value_->end(); ++each) keys.push_back(each.key());
  return keys;
}

std::string JsonView::text() const {
  expect(value_->is_string(), "text", *value_);
  return value_->get<std::string>();
}

bool JsonView::boolean() const {
  expect(value_->is_boolean(), "true or false", *value_);
  return value_->get<bool>();
}

int64_t JsonView::integer() const {
  if (value_->is_number_float()) {  // Libraries that have only doubles write 7 back as 7.0.
    const double number = value_->get<double>();
    if (number == std::floor(number) && std::abs(number) < 0x1p53) return std::llround(number);
    reject("the JSON has {} where a whole number belongs", number);
  }
  expect(value_->is_number_integer(), "a whole number", *value_);
  return value_->get<int64_t>();
}

double JsonView::number() const {
  if (value_->is_null()) return NAN;
  expect(value_->is_number(), "a number", *value_);
  return value_->get<double>();
}

Json::Json() : value_(std::make_unique<Document>()) {}
Json::Json(bool value) : value_(std::make_unique<Document>(value)) {}
Json::Json(int64_t value) : value_(std::make_unique<Document>(value)) {}
Json::Json(double value) : value_(std::make_unique<Document>(value)) {}
Json::Json(std::string_view value) : value_(std::make_unique<Document>(std::string(value))) {}
Json::Json(JsonView value) : Json() { json_tree::copy(*value.value_, *value_); }
Json::Json(Json&&) noexcept = default;

Json& Json::operator=(Json&& other) noexcept {
  value_.swap(other.value_);
  return *this;
}

Json::~Json() {
  if (value_) json_tree::dismantle(*value_);
}

Json Json::object(std::initializer_list<Member> members) {
  Json result;
  *result.value_ = Document::object();
  result.value_->get_ref<Document::object_t&>().reserve(members.size());
  for (const Member& member : members) result.set(member.key, std::move(member.value));
  return result;
}

Json Json::array() {
  Json result;
  *result.value_ = Document::array();
  return result;
}

Json Json::parse(std::string_view text) {
  if (text.starts_with("\xff\xfe")) return parse(ascii_of_utf16(text.substr(2)));
  Json result;
  parse_json(text, *result.value_);
  return result;
}

Json& Json::set(std::string_view key, Json value) {
  json_tree::emptied_member(*value_, std::string(key)).swap(*value.value_);
  return *this;
}

void Json::push(Json value) { value_->emplace_back().swap(*value.value_); }

std::string Json::dump() const { return dump_with(*value_, -1); }

std::string Json::indented() const { return dump_with(*value_, 2) + "\n"; }

std::vector<std::string> visit_json_lists(
    std::string_view text,
    const std::function<void(const std::string& key, JsonView item)>& visit) {
  Document rest;
  const std::unique_ptr<Document, Dismantle> cleanup(&rest);
  parse_json(text, rest,
             [&](const std::string& key, const Document& item) { visit(key, JsonView(item)); });
  if (!rest.is_object()) {
    reject("the JSON is {}, where an object belongs",
           rest.is_array() ? "a list" : "a single value");
  }
  return JsonView(rest).keys();
}

void expect_format(JsonView document, std::string_view format, int64_t version) {
  if (!document.has("format") || document["format"].text() != format) {
    reject("not a {} file", format);
  }
  if (const int64_t found = about("version", [&] { return document["version"].integer(); });
      found != version) {
    reject("version {} of the {} format; this Keel reads version {}", found, format, version);
  }
}

}  // namespace keel::tools
