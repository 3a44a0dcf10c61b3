#include "subgraph_builder/xnnpack/subgraph_writer.h"

#include "subgraph_builder/xnnpack/internals.h"

namespace keel::core {
namespace {

using Dimensions = SmallVector<size_t, XNN_MAX_TENSOR_DIMS>;

Dimensions dimensions(const Shape& shape) {
  return shape.empty() ? Dimensions{1} : Dimensions(shape.begin(), shape.end());
}

xnn_datatype plain_type(DType type) {
  switch (type) {
    case DType::kInt8: return xnn_datatype_qint8;
    case DType::kUint8: return xnn_datatype_quint8;
    case DType::kInt32: return xnn_datatype_qint32;
    default: return xnn_datatype_fp32;
  }
}

}  // namespace

void check_xnn(xnn_status status) {
  if (xnn_internals::take_allocation_failure() || status == xnn_status_out_of_memory) {
    fail(KEEL_OUT_OF_MEMORY, "XNNPACK is out of memory");
  }
  if (status != xnn_status_success) throw XnnRefusal{};
}

SubgraphWriter::SubgraphWriter(uint32_t operand_count) {
  xnn_subgraph_t subgraph = nullptr;
  check_xnn(xnn_create_subgraph(operand_count, 0, &subgraph));
  subgraph_.reset(subgraph);
}

void SubgraphWriter::begin(const NodeView& node, uint32_t first_operand) {
  node_ = &node;
  first_operand_ = first_operand;
}

uint32_t SubgraphWriter::input(size_t index, const Shape& shape) {
  return external(node().input(index), shape, first_operand_ + index,
                  XNN_VALUE_FLAG_EXTERNAL_INPUT);
}

uint32_t SubgraphWriter::output(const Shape& shape) {
  return external(node().output(), shape, first_operand_ + node().input_count(),
                  XNN_VALUE_FLAG_EXTERNAL_OUTPUT);
}

uint32_t SubgraphWriter::external(const Value& value, const Shape& shape, uint32_t id,
                                  uint32_t flags) {
  externals_.push_back({id, product(shape)});
  return per_tensor(value, plain_type(value.type), value.scale(), shape, nullptr, id, flags);
}

uint32_t SubgraphWriter::per_tensor(const Value& value, xnn_datatype type, float scale,
                                    const Shape& shape, const void* data, uint32_t id,
                                    uint32_t flags) {
  const Dimensions sizes = dimensions(shape);
  if (type == xnn_datatype_fp32) {
    check_xnn(
        xnn_define_tensor_value(handle(), type, sizes.size(), sizes.data(), data, id, flags, &id));
  } else {
    const int32_t zero_point = type == xnn_datatype_qint32 ? 0 : value.zero_point();
    check_xnn(xnn_define_quantized_tensor_value(handle(), type, zero_point, scale, sizes.size(),
                                                sizes.data(), data, id, flags, &id));
  }
  return id;
}

// The scales are those of the weights, one for each channel, times `factor`.
uint32_t SubgraphWriter::per_channel(xnn_datatype type, float factor, const Shape& shape,
                                     const void* data) {
  std::vector<float>& scales = borrowed_.emplace_back(node().input(1).quantization->scales);
  scales.resize(static_cast<size_t>(shape[0]), node().input(1).scale());
  for (float& scale : scales) scale *= factor;
  const Dimensions sizes = dimensions(shape);
  uint32_t id = XNN_INVALID_VALUE_ID;
  check_xnn(xnn_define_channelwise_quantized_tensor_value(
      handle(), type, scales.data(), sizes.size(), 0, sizes.data(), data, id, 0, &id));
  return id;
}

uint32_t SubgraphWriter::dynamically_quantized_input(size_t index, const Shape& shape,
                                                     size_t row_rank) {
  Conversion& conversion = conversions_[{node().node().inputs[index], row_rank}];
  if (conversion.shape == shape) return conversion.id;
  const Dimensions sizes = dimensions(shape);
  conversion.shape = shape;
  check_xnn(xnn_define_dynamically_quantized_tensor_value(handle(), xnn_datatype_qdint8,
                                                          sizes.size(), row_rank, sizes.data(),
                                                          XNN_INVALID_VALUE_ID, 0, &conversion.id));
  check_xnn(xnn_define_unary(handle(), xnn_unary_convert, nullptr, input(index, shape),
                             conversion.id, 0));
  return conversion.id;
}

uint32_t SubgraphWriter::weights(const Shape& shape) {
  const Value& value = node().input(1);
  if (value.type == DType::kInt8) return per_channel(xnn_datatype_qcint8, 1, shape, value.data);
  return per_tensor(value, plain_type(value.type), value.scale(), shape, value.data);
}

uint32_t SubgraphWriter::weights_as_float(const Shape& shape) {
  const Value& value = node().input(1);
  if (value.type == DType::kFloat32) return weights(shape);
  const Quantization& q = *value.quantization;
  const int64_t run = value.is_per_tensor() ? value.elements() : inner_size(value.shape, q.axis);
  std::vector<float>& real = borrowed_.emplace_back(value.elements() + XNN_EXTRA_BYTES);
  for (int64_t i = 0; i < value.elements(); ++i) {
    real[i] = static_cast<float>(value.as<int8_t>()[i]) * q.scales[(i / run) % q.scales.size()];
  }
  return per_tensor(value, xnn_datatype_fp32, 1, shape, real.data());
}

uint32_t SubgraphWriter::bias(size_t index, const Value& input) {
  if (!node().has_input(index)) return XNN_INVALID_VALUE_ID;
  const Value& value = node().input(index);
  const Shape shape{value.elements()};
  if (input.type == DType::kInt8)
    return per_channel(xnn_datatype_qcint32, input.scale(), shape, value.data);
  return per_tensor(value, plain_type(value.type), input.scale() * node().input(1).scale(), shape,
                    value.data);
}

}  // namespace keel::core
