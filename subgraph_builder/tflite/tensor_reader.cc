#include "subgraph_builder/tflite/tensor_reader.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "subgraph_builder/graph/node_view.h"
#include "subgraph_builder/tflite/block_quantization.h"
#include "subgraph_builder/tflite/field_checks.h"
#include "subgraph_builder/tflite/file_operator.h"

namespace keel::core {
namespace {

constexpr TypeSet kScaleTypes{DType::kFloat32, DType::kFloat16, DType::kBFloat16};

// The file has a count, one more offset than that, and then the text.
Buffer unpack_strings(std::span<const std::byte> packed, int64_t count) {
  const auto word = [&](int64_t index) {
    require(static_cast<size_t>(index + 1) * 4 <= packed.size(), "its strings are cut short");
    int32_t value = 0;
    std::memcpy(&value, packed.data() + index * 4, 4);
    return int64_t{value};
  };
  require(word(0) == count, "it has ", word(0), " strings, but its shape needs ", count);
  if (count != 0) word(count + 1);
  Buffer strings(static_cast<size_t>(count) * sizeof(keel_string));
  for (int64_t i = 0; i < count; ++i) {
    const int64_t begin = word(i + 1);
    const int64_t end = word(i + 2);
    require(begin >= 0 && begin <= end && static_cast<size_t>(end) <= packed.size(), "string ", i,
            " lies outside its buffer");
    strings.as<keel_string>()[i] = {reinterpret_cast<const char*>(packed.data()) + begin,
                                    static_cast<size_t>(end - begin)};
  }
  return strings;
}

int32_t checked_zero_point(int64_t zero_point, DType type) {
  const int64_t count = int64_t{1} << std::min<size_t>(element_bits(type), 31);
  // Some converters write an 8-bit zero point in the range of the other signedness.
  require(zero_point >= -count && zero_point < count, "zero point ", zero_point, " does not fit ",
          type);
  return static_cast<int32_t>(zero_point);
}

Quantization read_affine(const tflite::QuantizationParameters& table, const Value& value) {
  Quantization q;
  q.scales = Scales(std::vector<float>(table.scale()->begin(), table.scale()->end()));
  const Shape zero_points = to_shape(table.zero_point());
  require(zero_points.size() <= 1 || zero_points.size() == q.scales.size(), "it has ",
          q.scales.size(), " scales but ", zero_points.size(), " zero points");
  for (const int64_t each : zero_points)
    q.zero_points.push_back(checked_zero_point(each, value.type));
  q.zero_points.resize(q.scales.size(), zero_points.empty() ? 0 : q.zero_points[0]);
  if (q.scales.size() == 1) return q;

  q.kind = Quantization::Kind::kPerChannel;
  // Old converters gave a bias the axis of its filter.
  q.axis = value.rank() == 1 ? 0 : normalize_axis(table.quantized_dimension(), value.rank());
  require(value.shape[q.axis] == static_cast<int64_t>(q.scales.size()), "it has ", q.scales.size(),
          " scales for axis ", q.axis, " of ", value);
  return q;
}

bool has_block_shape(const tflite::BlockwiseQuantization& table) {
  return table.block_shape() != nullptr && table.block_shape()->size() != 0;
}

// In the older form of blocks, they are runs along the last axis and the parameters are flat lists.
void describe_runs(const Value& value, int64_t run, BlockParameters& blocks) {
  require(run > 0 && value.rank() != 0, "blocks of ", run, " do not fit ", value);
  if (value.shape.back() % run != 0) {
    fail(KEEL_UNSUPPORTED, "without a block_shape, its blocks of ", run,
         " must divide the rows of ", value);
  }
  blocks.block_shape = Shape(value.rank(), 1);
  blocks.block_shape.back() = run;
  Shape counts = value.shape;
  counts.back() /= run;
  require(blocks.scales.elements() == product(counts), "its scales must be ", product(counts),
          " constants, not ", blocks.scales);
  blocks.scales.shape = counts;
  if (blocks.zero_points.elements() == product(counts)) blocks.zero_points.shape = counts;
  if (blocks.zero_points.elements() == 1) blocks.zero_points.shape = Shape(value.rank(), 1);
}

}  // namespace

Value TensorReader::read(keel_id id, std::optional<DType> type) const {
  try {
    Value value = read_without_quantization(id);
    if (type) value = {.type = *type, .source = value.source, .shape = value.shape};
    value.quantization = read_quantization(id, value);
    return value;
  } catch (const Error& error) {
    fail(error.status(), file_.describe_tensor(id), ": ", error.what());
  }
}

Value TensorReader::read_sparse_elements(keel_id id) const {
  const tflite::Tensor& table = file_.tensor_table(id);
  const StoredContents contents = contents_of(table);
  Value value{.type = static_cast<DType>(table.type())};
  require(value.type != DType::kString, "strings cannot be sparse");
  value.shape = {static_cast<int64_t>(contents.bytes.size() * 8 / element_bits(value.type))};
  attach(value, contents);
  return value;
}

Value TensorReader::read_without_quantization(keel_id id) const {
  const tflite::Tensor& table = file_.tensor_table(id);
  check_fields(file_.root(), table);
  Value value{.type = static_cast<DType>(table.type()),
              .source = file_.file_tensor(id),
              .shape = to_shape(table.shape())};
  validate_shape(value.type, value.shape);
  const StoredContents contents = contents_of(table);
  if (!contents.bytes.empty() && table.sparsity() == nullptr) attach(value, contents);
  return value;
}

StoredContents TensorReader::contents_of(const tflite::Tensor& table) const {
  if (table.external_buffer() != 0) return external_.find(table.external_buffer());
  return {&file_.source(), file_.buffer(table.buffer())};
}

void TensorReader::attach(Value& value, const StoredContents& place) const {
  const ConstantSource& source = *place.source;
  const std::span<const std::byte> contents = place.bytes;
  const size_t offset = contents.empty() ? 0 : contents.data() - source.bytes().data();
  if (value.type == DType::kString) {
    budget_.spend(std::min(value.bytes(), contents.size() / 4 * sizeof(keel_string)));
    value.set_constant(source.identity(offset, 0).with("strings"),
                       Weights::adopt(unpack_strings(contents, value.elements())));
    return;
  }
  const size_t bytes = value.bytes();
  require(contents.size() >= bytes, value, " needs ", bytes, " bytes, but its buffer has ",
          contents.size());
  const auto stored = contents.first(bytes);
  if (value.type == DType::kBool) budget_.spend(bytes);
  const auto is_bool = [](std::byte byte) { return byte <= std::byte{1}; };
  if (value.type != DType::kBool || std::ranges::all_of(stored, is_bool)) {
    if (!source.is_usable_in_place(value, offset)) budget_.spend(bytes);
    source.attach(value, offset);
    return;
  }
  budget_.spend(bytes);
  Buffer copy(bytes);
  std::ranges::transform(stored, copy.data(),
                         [](std::byte byte) { return std::min(byte, std::byte{1}); });
  value.set_constant(source.identity(offset, bytes).with("bool"), Weights::adopt(std::move(copy)));
}

std::shared_ptr<const Quantization> TensorReader::read_quantization(keel_id id,
                                                                    const Value& value) const {
  const tflite::QuantizationParameters* table = file_.tensor_table(id).quantization();
  if (table == nullptr) return nullptr;
  const bool takes_scales = (kIntegerTypes | kPackedTypes | kFloat8Types).contains(value.type);
  Quantization q;
  switch (table->details_type()) {
    using enum tflite::QuantizationDetails;
    case NONE:
      // Float tensors often keep the ranges that calibration recorded.
      if (!takes_scales || table->scale() == nullptr || table->scale()->size() == 0) return nullptr;
      q = read_affine(*table, value);
      // A lone scale of zero is how old converters say "not quantized".
      if (q.scales.size() == 1 && q.scales[0] == 0 && !value.is_constant()) return nullptr;
      break;
    case BlockwiseQuantization:
      if (!takes_scales) fail(KEEL_UNSUPPORTED, value.type, " cannot have blockwise quantization");
      q = read_blockwise(id, value);
      if (q.scales.empty()) return nullptr;
      break;
    default:
      fail(KEEL_UNSUPPORTED, EnumNameQuantizationDetails(table->details_type()),
           " is not supported");
  }
  if (!q.scales.are_finite()) {
    for (const float scale : q.scales) require(std::isfinite(scale), "it has a scale of ", scale);
  }
  return std::make_shared<const Quantization>(std::move(q));
}

Value TensorReader::read_block_parameter(keel_id id, TypeSet types, const char* what) const {
  require(id.index >= 0 && static_cast<size_t>(id.index) < file_.tensor_count(id.subgraph), "its ",
          what, " are tensor ", id.index, ", which does not exist");
  Value parameter = read_without_quantization(id);
  if (!types.contains(parameter.type) || (!parameter.is_constant() && parameter.elements() != 0)) {
    fail(KEEL_UNSUPPORTED, "the ", what, " of blockwise quantization must be a constant of ", types,
         ", but are tensor ", id.index, ", ", parameter);
  }
  budget_.spend(parameter.bytes());
  return parameter;
}

// The field's default is tensor 0, and some quantizers leave it so when there are no zero points.
bool TensorReader::has_zero_points(keel_id id, const Value& scales) const {
  const auto& table = *file_.tensor_table(id).quantization()->details_as_BlockwiseQuantization();
  if (table.zero_points() != 0) return table.zero_points() > 0;
  const Value first = read_without_quantization({id.subgraph, 0});
  if (id.index == 0 || table.scales() == 0 || !first.is_constant()) return false;
  return has_block_shape(table) ||
         (kIntegerTypes.contains(first.type) && first.shape == scales.shape);
}

Quantization TensorReader::read_blockwise(keel_id id, const Value& value) const {
  const auto* table = file_.tensor_table(id).quantization()->details_as_BlockwiseQuantization();
  require(table != nullptr, "the details of its blockwise quantization are missing");
  constexpr float kZero = 0;
  BlockParameters blocks{
      .block_shape = to_shape(table->block_shape()),
      .scales = read_block_parameter({id.subgraph, table->scales()}, kScaleTypes, "scales"),
      .zero_points = small_constant(DType::kFloat32, Shape(value.rank(), 1), &kZero)};
  if (has_zero_points(id, blocks.scales)) {
    Value given = read_block_parameter({id.subgraph, table->zero_points()},
                                       kScaleTypes | kIntegerTypes, "zero points");
    if (!is_all_zero(given)) blocks.zero_points = std::move(given);
  }
  if (!has_block_shape(*table)) describe_runs(value, table->block_size(), blocks);
  return block_quantization(value, blocks, budget_);
}

}  // namespace keel::core
