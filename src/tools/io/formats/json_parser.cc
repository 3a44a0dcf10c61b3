#include "src/tools/io/formats/json_parser.h"

#include <vector>

#include "src/tools/common/failure.h"
#include "src/tools/common/text.h"
#include "src/tools/io/formats/json_tree.h"

namespace keel::tools {
namespace {

using json_tree::Document;

// Copying and dismantling recurse, and an object compares each key with all before it.
constexpr size_t kMostDepth = 16;
constexpr size_t kMostMembers = 256;

// The library's own builders will not do: they cannot unwind when memory runs out, and the one that
// drops items searches the whole list for each.
class DocumentBuilder final : public Document::json_sax_t {
 public:
  DocumentBuilder(Document& document, const JsonItemVisitor& visit)
      : document_(document), visit_(visit) {}

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t&) override { return add(value); }
  bool string(string_t& value) override { return add(value); }
  bool binary(binary_t&) override { reject("not valid JSON: it holds binary data"); }
  bool start_array(size_t) override { return open(Document::array()); }
  bool start_object(size_t) override { return open(Document::object()); }
  bool end_array() override { return close(); }
  bool end_object() override { return close(); }

  bool key(string_t& name) override {
    member_ = &json_tree::emptied_member(*open_.back(), name);  // The last of equal keys holds.
    if (open_.back()->size() > kMostMembers) {
      reject("an object of the JSON has more than {} members", kMostMembers);
    }
    if (open_.size() == 1) outer_key_ = name;
    return true;
  }

  // Without the library's own code in brackets. The message may quote a token of any length.
  bool parse_error(size_t, const std::string&, const Document::exception& error) override {
    const std::string_view message = error.what();
    reject("not valid JSON: {}", shortened(printable(message.substr(message.find(' ') + 1)), 300));
  }

 private:
  Document& place(Document value) {
    if (open_.empty()) return document_ = std::move(value);
    if (open_.back()->is_object()) return *member_ = std::move(value);
    return open_.back()->emplace_back(std::move(value));
  }

  bool add(Document value) { return finish(place(std::move(value))); }

  bool open(Document empty) {
    if (open_.size() == kMostDepth) reject("the JSON nests deeper than {} levels", kMostDepth);
    open_.push_back(&place(std::move(empty)));
    return true;
  }

  bool close() {
    const Document& whole = *open_.back();
    open_.pop_back();
    return finish(whole);
  }

  bool finish(const Document& value) {
    if (!visit_ || open_.size() != 2 || !document_.is_object()) return true;
    if (value.is_object()) visit_(outer_key_, value);
    if (open_.back()->is_array()) json_tree::dismantle(*open_.back());
    return true;
  }

  Document& document_;
  const JsonItemVisitor& visit_;
  std::vector<Document*> open_;  // The lists and objects that have begun and not ended.
  Document* member_ = nullptr;   // Where the value of the last key goes.
  std::string outer_key_;
};

}  // namespace

void parse_json(std::string_view text, Document& document, const JsonItemVisitor& visit) {
  DocumentBuilder builder(document, visit);
  Document::sax_parse(text, &builder);
}

}  // namespace keel::tools
