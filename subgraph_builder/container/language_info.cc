#include "subgraph_builder/container/language_info.h"

#include "subgraph_builder/container/section.h"

namespace keel::core {
namespace {

using Bytes = std::span<const std::byte>;

constexpr const char* kDamaged = "the metadata of the language model is truncated or damaged";

uint64_t take_varint(Bytes& rest) {
  uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    require(!rest.empty() && shift < 64, kDamaged);
    const auto byte = std::to_integer<uint64_t>(rest.front());
    rest = rest.subspan(1);
    value |= (byte & 0x7F) << shift;
    if (byte < 0x80) return value;
  }
}

Bytes take(Bytes& rest, uint64_t size) {
  require(size <= rest.size(), kDamaged);
  const Bytes taken = rest.first(size);
  rest = rest.subspan(size);
  return taken;
}

// A field of a protocol buffer, with its value as it is encoded.
struct Field {
  uint64_t number;
  Bytes value;

  keel_string text() const { return {as_text(value).data(), value.size()}; }
  // Serves a single number and a packed list alike.
  void append_to(std::vector<int32_t>& numbers) const {
    for (Bytes rest = value; !rest.empty();) {
      numbers.push_back(static_cast<int32_t>(take_varint(rest)));
    }
  }
};

std::vector<Field> fields_of(Bytes message) {
  enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kSized = 2, kFixed32 = 5 };
  if (message.size() > kMaxLanguageInfoBytes) {
    fail(KEEL_UNSUPPORTED, "the metadata of the language model is past the limit of ",
         kMaxLanguageInfoBytes, " bytes");
  }
  std::vector<Field> fields;
  while (!message.empty()) {
    const uint64_t tag = take_varint(message);
    Bytes value = message;
    switch (tag & 7) {
      case kVarint:
        take_varint(message);
        value = value.first(value.size() - message.size());
        break;
      case kFixed64: value = take(message, 8); break;
      case kFixed32: value = take(message, 4); break;
      case kSized: value = take(message, take_varint(message)); break;
      default: fail(KEEL_INVALID_MODEL, kDamaged);
    }
    fields.push_back({tag >> 3, value});
  }
  return fields;
}

// In both formats the suffix is the field after the prefix.
keel_turn_format read_turn(Bytes message, uint64_t prefix_field) {
  keel_turn_format format{};
  for (const Field& field : fields_of(message)) {
    if (field.number == prefix_field) format.prefix = field.text();
    if (field.number == prefix_field + 1) format.suffix = field.text();
  }
  return format;
}

void read_turns(Bytes message, uint64_t prefix_field, keel_language_info& info) {
  enum Role : uint8_t { kUser = 1, kModel = 2, kSystem = 3 };
  for (const Field& field : fields_of(message)) {
    if (field.number == kUser) info.user_turn = read_turn(field.value, prefix_field);
    if (field.number == kModel) info.model_turn = read_turn(field.value, prefix_field);
    if (field.number == kSystem) info.system_turn = read_turn(field.value, prefix_field);
  }
}

}  // namespace

keel_special_token LanguageInfo::read_token(Bytes message) {
  enum TokenField : uint8_t { kIdList = 1, kText = 2 };
  constexpr uint64_t kIds = 1;
  keel_special_token token{};
  std::vector<int32_t>& ids = id_lists_.emplace_back();
  for (const Field& field : fields_of(message)) {
    if (field.number == kText) token.text = field.text();
    if (field.number != kIdList) continue;
    for (const Field& list : fields_of(field.value)) {
      if (list.number == kIds) list.append_to(ids);
    }
  }
  token.id_count = ids.size();
  token.ids = ids.data();
  return token;
}

void LanguageInfo::read_litertlm(Bytes message) {
  enum LlmMetadata : uint8_t { kStart = 1, kStop = 2, kTurns = 3, kTemplate = 7 };
  constexpr uint64_t kPrefix = 1;
  for (const Field& field : fields_of(message)) {
    if (field.number == kStart) info_.start = read_token(field.value);
    if (field.number == kStop) stops_.push_back(read_token(field.value));
    if (field.number == kTurns) read_turns(field.value, kPrefix, info_);
    if (field.number == kTemplate) info_.chat_template = field.text();
  }
}

void LanguageInfo::read_task(Bytes message) {
  enum LlmParameters : uint8_t { kStartId = 4, kStop = 5, kStart = 6, kLoneTurn = 8, kTurns = 17 };
  constexpr uint64_t kPrefix = 2;
  bool has_turns = false;
  for (const Field& field : fields_of(message)) {
    if (field.number == kStartId) {
      std::vector<int32_t>& ids = id_lists_.emplace_back();
      field.append_to(ids);
      info_.start = {.id_count = ids.size(), .ids = ids.data()};
    }
    if (field.number == kStart) info_.start = {.text = field.text()};
    if (field.number == kStop) stops_.push_back({.text = field.text()});
    // Older files format only the user's turn, whose suffix then opens the model's.
    if (field.number == kLoneTurn && !has_turns) info_.user_turn = read_turn(field.value, kPrefix);
    if (field.number == kTurns) {
      read_turns(field.value, kPrefix, info_);
      has_turns = true;
    }
  }
}

keel_language_info LanguageInfo::get() const {
  keel_language_info info = info_;
  info.stop_count = stops_.size();
  info.stops = stops_.data();
  return info;
}

}  // namespace keel::core
