#include "subgraph_builder/ops/random.h"

#include "subgraph_builder/ops/operands.h"
#include "subgraph_builder/tflite/file_operator.h"

namespace keel::core {
namespace {

void parse_seeds(const FileOperator& file, Node& node) {
  const auto& options = file.options<tflite::RandomOptions>();
  // LiteRT keeps only the low half of each seed, and seeded streams must be the same as there.
  node.attributes =
      RandomSeeds{static_cast<int32_t>(options.seed()), static_cast<int32_t>(options.seed2())};
}

void parse_bit_generator(const FileOperator& file, Node& node) {
  const tflite::RngAlgorithm algorithm =
      file.options<tflite::StablehloRngBitGeneratorOptions>().algorithm();
  if (algorithm < tflite::RngAlgorithm::DEFAULT || algorithm > tflite::RngAlgorithm::THREEFRY) {
    fail(KEEL_UNSUPPORTED, "its algorithm is unknown");
  }
  node.attributes = BitGeneratorAttributes{algorithm == tflite::RngAlgorithm::THREEFRY};
}

void infer_bit_generator(const NodeView& node, std::span<Shape> outputs) {
  const Value& state = moved_input(node);
  const bool is_threefry = node.attributes<BitGeneratorAttributes>().is_threefry;
  if (is_threefry || state.shape != Shape{3}) require_shape(state, {2}, "the state");
  require_type(node.output(1), {DType::kInt32, DType::kUint32, DType::kInt64, DType::kUint64},
               "the output");
  outputs[0] = state.shape;
  outputs[1] = node.output(1).shape;  // Only the file tells it.
}

}  // namespace

void define_random_operators(OpTable& table) {
  for (const Op op : {Op::RANDOM_UNIFORM, Op::RANDOM_STANDARD_NORMAL}) {
    table.push_back({.op = op,
                     .types = {DType::kInt32, DType::kInt64},
                     .parse = parse_seeds,
                     .evaluation = Evaluation::kDynamic});
  }
  table.push_back({.op = Op::MULTINOMIAL,
                   .inputs = 2,
                   .types = {DType::kFloat32},
                   .parse = parse_seeds,
                   .evaluation = Evaluation::kDynamic});
  table.push_back({.op = Op::STABLEHLO_RNG_BIT_GENERATOR,
                   .outputs = 2,
                   .types = {DType::kUint64},
                   .parse = parse_bit_generator,
                   .infer = infer_bit_generator});
}

}  // namespace keel::core
