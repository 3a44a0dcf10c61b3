#include "src/tools/io/npy.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "src/tools/common/failure.h"
#include "src/tools/common/text.h"
#include "src/tools/io/numbers.h"

namespace keel::tools {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";

constexpr std::pair<keel_type, std::string_view> kTypeCodes[] = {
    {KEEL_FLOAT16, "f2"},   {KEEL_FLOAT32, "f4"},     {KEEL_FLOAT64, "f8"}, {KEEL_INT8, "i1"},
    {KEEL_INT16, "i2"},     {KEEL_INT32, "i4"},       {KEEL_INT64, "i8"},   {KEEL_UINT8, "u1"},
    {KEEL_UINT16, "u2"},    {KEEL_UINT32, "u4"},      {KEEL_UINT64, "u8"},  {KEEL_BOOL, "b1"},
    {KEEL_COMPLEX64, "c8"}, {KEEL_COMPLEX128, "c16"},
};

struct NpyHeader {
  bool is_big_endian = false;
  std::string_view code;  // Such as "f4" or "U12".
  size_t item_bytes = 0;
  bool is_column_major = false;
  Shape shape;

  char kind() const { return code[0]; }
};

[[noreturn]] void reject_header() { reject("the .npy header is damaged or cut short"); }

// The header's text from the value of `key` onwards.
std::string_view value_of(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  if (colon == header.npos) reject_header();
  return trimmed(header.substr(colon + 1));
}

// What lies between the first character and `close`.
std::string_view enclosed(std::string_view text, char close) {
  const size_t end = text.find(close, 1);
  if (end == text.npos) reject_header();
  return text.substr(1, end - 1);
}

// Removes the header from `bytes`.
std::string_view take_header_text(std::string_view& bytes) {
  if (!is_npy(bytes) || bytes.size() < 12) reject_header();
  const int version = static_cast<uint8_t>(bytes[6]);
  if (version < 1 || version > 3) reject("version {} of the .npy format is not known", version);
  const size_t start = version == 1 ? 10 : 12;
  uint32_t length = 0;
  std::memcpy(&length, &bytes[8], start - 8);
  if (length > bytes.size() - start) reject_header();
  const std::string_view text = bytes.substr(start, length);
  bytes.remove_prefix(start + length);
  return text;
}

NpyHeader parse_header(std::string_view text) {
  NpyHeader header;
  const std::string_view description = value_of(text, "descr");
  if (description.empty()) reject_header();
  if (description[0] == '[') reject("the array has named fields; save one plain array");
  header.code = enclosed(description, description[0]);
  header.is_big_endian = header.code.starts_with('>');
  if (header.code.find_first_of("<>|=") == 0) header.code.remove_prefix(1);
  if (header.code.empty()) reject_header();
  if (header.kind() == 'O') reject("the array holds pickled objects; save numbers or strings");
  const int64_t size = parse_integer(header.code.substr(1)).value_or(0);
  if (size < 1 || size > 1 << 28) reject("no tensor has the NumPy type '{}'", header.code);
  header.item_bytes = header.kind() == 'U' ? 4 * size : size;
  header.is_column_major = value_of(text, "fortran_order").starts_with("True");
  for (std::string_view part : split(enclosed(value_of(text, "shape"), ')'), ',')) {
    if (trimmed(part).empty()) continue;
    if (part.ends_with('L')) part.remove_suffix(1);  // Python 2 wrote these.
    const auto length = parse_integer(part);
    if (!length) reject_header();
    header.shape.push_back(*length);
  }
  return header;
}

keel_type type_of_header(const NpyHeader& header, keel_type opaque_type) {
  if (header.kind() == 'S' || header.kind() == 'U') return KEEL_STRING;
  for (const auto& [type, code] : kTypeCodes) {
    if (code == header.code) return type;
  }
  const bool is_opaque = header.kind() == 'V' || header.code == "f1";
  if (is_opaque && is_numeric(opaque_type) &&
      8 * header.item_bytes == keel_type_bits(opaque_type)) {
    return opaque_type;
  }
  reject("no tensor has the NumPy type '{}'", header.code);
}

void swap_bytes(const NpyHeader& header, std::string& data) {
  if (header.kind() == 'S') return;
  const size_t word = header.kind() == 'U' ? 4 : header.item_bytes / (header.kind() == 'c' ? 2 : 1);
  for (size_t i = 0; i < data.size(); i += word) std::reverse(&data[i], &data[i] + word);
}

std::string to_row_major(const NpyHeader& header, std::string_view data) {
  std::vector<std::pair<size_t, size_t>> axes;  // Sizes and source strides, the fastest last.
  size_t stride = header.item_bytes;
  for (const int64_t size : header.shape) {
    if (size > 1) axes.emplace_back(size, stride);
    stride *= size;
  }
  std::string result;
  result.reserve(data.size());
  for (size_t item = 0; result.size() < data.size(); ++item) {
    size_t offset = 0;
    size_t rest = item;
    for (size_t axis = axes.size(); axis-- > 0; rest /= axes[axis].first) {
      offset += rest % axes[axis].first * axes[axis].second;
    }
    result += data.substr(offset, header.item_bytes);
  }
  return result;
}

std::string utf32_to_utf8(std::string_view units) {
  std::string text;
  for (size_t i = 0; i < units.size(); i += 4) {
    char32_t code = 0;
    std::memcpy(&code, &units[i], 4);
    text += to_utf8(code);
  }
  return text;
}

Array decode_strings(const NpyHeader& header, std::string_view data) {
  std::vector<std::string> strings;
  for (size_t i = 0; i < data.size(); i += header.item_bytes) {
    const std::string_view item = data.substr(i, header.item_bytes);
    std::string& text =
        strings.emplace_back(header.kind() == 'U' ? utf32_to_utf8(item) : std::string(item));
    text.erase(text.find_last_not_of('\0') + 1);
  }
  return {header.shape, std::move(strings)};
}

std::string encode_header(std::string_view code, std::span<const int64_t> shape) {
  std::string text = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 code, join(shape, ", "), shape.size() == 1 ? "," : "");
  constexpr size_t kPrefix = 10;
  constexpr size_t kAlignment = 64;
  text.append(kAlignment - 1 - (kPrefix + text.size()) % kAlignment, ' ') += '\n';
  return std::string(kMagic) + '\1' + '\0' + static_cast<char>(text.size() % 256) +
         static_cast<char>(text.size() / 256) + text;
}

std::string encode_strings(const TensorView& tensor) {
  const auto strings = tensor.values<keel_string>();
  size_t width = 1;
  for (const keel_string& each : strings) width = std::max(width, each.size);
  std::string bytes = encode_header(fmt::format("S{}", width), tensor.shape());
  for (const keel_string& each : strings) {
    bytes.append(each.data, each.data + each.size).append(width - each.size, '\0');
  }
  return bytes;
}

}  // namespace

bool is_npy(std::string_view bytes) { return bytes.starts_with(kMagic); }

Array decode_npy(std::string_view bytes, keel_type opaque_type) {
  const NpyHeader header = parse_header(take_header_text(bytes));
  const keel_type type = type_of_header(header, opaque_type);
  const size_t count = element_count(header.shape);
  if (bytes.size() / header.item_bytes < count) {
    reject("the file is cut short: {} does not fit in {} bytes",
           describe_tensor(type, header.shape), bytes.size());
  }
  bytes = bytes.substr(0, count * header.item_bytes);
  std::string rearranged;
  if (header.is_column_major || header.is_big_endian) {
    rearranged = header.is_column_major ? to_row_major(header, bytes) : std::string(bytes);
    if (header.is_big_endian) swap_bytes(header, rearranged);
    bytes = rearranged;
  }
  return type == KEEL_STRING ? decode_strings(header, bytes) : Array(type, header.shape, bytes);
}

std::string encode_npy(const TensorView& tensor) {
  const keel_type type = tensor.type();
  if (type == KEEL_STRING) return encode_strings(tensor);
  if (!is_numeric(type)) reject("a {} tensor cannot be saved", keel_type_name(type));
  if (keel_type_bits(type) < 8) {
    const keel_type wide = type == KEEL_UINT4 ? KEEL_UINT8 : KEEL_INT8;
    return encode_npy(from_stored_values(wide, shape_of(tensor), stored_values(tensor)).view());
  }
  std::string code = fmt::format("V{}", keel_type_bits(type) / 8);
  for (const auto& [known, known_code] : kTypeCodes) {
    if (known == type) code = known_code;
  }
  const auto* data = reinterpret_cast<const char*>(tensor.bytes().data());
  return encode_header(code, tensor.shape()).append(data, data + tensor.bytes().size());
}

}  // namespace keel::tools
