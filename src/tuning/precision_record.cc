#include "src/tuning/precision_record.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/files.h"
#include "base/trace.h"
#include "src/tuning/record_file.h"

namespace keel::core {
namespace {

constexpr std::string_view kKind = "precision";
// The last line, without which the file has been cut short.
constexpr std::string_view kEnd = "end";
constexpr size_t kDigitsPerNumber = 4;

enum Field : uint8_t { kSubgraph, kOperator, kPrecision, kOffsets, kFactors, kFieldCount };
using Fields = std::span<const std::string_view>;

std::string_view name_of(keel_precision precision) {
  return precision == KEEL_PRECISION_BFLOAT16 ? "bfloat16" : "dynamic-int8";
}

std::optional<uint32_t> parse_unsigned(std::string_view text, int base = 10) {
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number)
                                                                  : std::nullopt;
}

// Each is a bfloat16 in hexadecimal.
std::string format_numbers(const std::vector<float>& numbers) {
  std::string text;
  for (const float number : numbers) {
    for (int shift = 28; shift >= 16; shift -= 4)
      text += "0123456789abcdef"[(std::bit_cast<uint32_t>(number) >> shift) % 16];
  }
  return text;
}

// Empty unless all are sound.
std::vector<float> parse_numbers(std::string_view text) {
  std::vector<float> numbers;
  for (; text.size() >= kDigitsPerNumber; text.remove_prefix(kDigitsPerNumber)) {
    const std::optional<uint32_t> bits = parse_unsigned(text.substr(0, kDigitsPerNumber), 16);
    if (!bits || !std::isfinite(numbers.emplace_back(std::bit_cast<float>(*bits << 16)))) return {};
  }
  return text.empty() ? numbers : std::vector<float>();
}

// False if the line is damaged.
bool add_layer(Fields fields, const ModelDescription& model, LayerPrecisions& layers) {
  if (fields.size() != kOffsets && fields.size() != kFieldCount) return false;
  const std::optional<uint32_t> subgraph = parse_unsigned(fields[kSubgraph]);
  const std::optional<uint32_t> index = parse_unsigned(fields[kOperator]);
  if (!subgraph || !index || *subgraph >= model.subgraph_count() ||
      *index >= model.operator_count(*subgraph)) {
    return false;
  }
  LayerPrecision& layer =
      layers[model.origin({static_cast<int32_t>(*subgraph), static_cast<int32_t>(*index)})];
  for (const keel_precision known : {KEEL_PRECISION_BFLOAT16, KEEL_PRECISION_DYNAMIC_INT8}) {
    if (fields[kPrecision] == name_of(known)) layer.precision = known;
  }
  if (fields.size() == kFieldCount) {
    ChannelBalance balance{parse_numbers(fields[kOffsets]), parse_numbers(fields[kFactors])};
    if (balance.factors.empty() || balance.offsets.size() != balance.factors.size() ||
        std::ranges::min(balance.factors) <= 0) {
      return false;
    }
    layer.balance = std::make_shared<const ChannelBalance>(std::move(balance));
  }
  return layer.precision != KEEL_PRECISION_FULL;
}

}  // namespace

std::string precision_record_path(const std::string& folder, const Digest& contents,
                                  int32_t subgraph) {
  return concat(folder, "/", file_name_of(contents), "-", subgraph, ".", kKind);
}

std::shared_ptr<const LayerPrecisions> read_precision_record(const std::string& path,
                                                             const ModelDescription& model) {
  const std::string text = read_record_file(path).value_or("");
  auto layers = std::make_shared<LayerPrecisions>();
  bool is_sound = true;
  bool has_ended = false;
  for_each_record(text, kKind, [&](Fields fields) {
    if (fields.empty()) return;
    has_ended = fields[0] == kEnd;
    is_sound = is_sound && (has_ended || add_layer(fields, model, *layers));
  });
  if (is_sound && has_ended) return layers;
  if (!text.empty()) trace_instant("plan", "damaged precision record", 0);
  return nullptr;
}

void require_writable_precision_record(const std::string& path) { read_to_rewrite(path, kKind); }

void write_precision_record(const std::string& path, const ModelDescription& model,
                            const LayerPrecisions& layers) {
  require_writable_precision_record(path);
  std::string text = record_header(kKind);
  for (const auto& [origin, layer] : layers) {
    const keel_id id = model.id_of(origin);
    text += concat(id.subgraph, "\t", id.index, "\t", name_of(layer.precision));
    if (layer.balance != nullptr) {
      text += concat("\t", format_numbers(layer.balance->offsets), "\t",
                     format_numbers(layer.balance->factors));
    }
    text += '\n';
  }
  write_atomically(path, concat(text, kEnd, "\n"), platform::File::Readers::kAnyone);
}

float round_for_record(float number) {
  return std::bit_cast<float>((std::bit_cast<uint32_t>(number) + 0x8000) & 0xFFFF'0000);
}

}  // namespace keel::core
