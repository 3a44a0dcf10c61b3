#include "src/tools/tasks/padding.h"

#include <algorithm>
#include <utility>

#include "src/tools/common/failure.h"
#include "src/tools/common/text.h"
#include "src/tools/io/numbers.h"

namespace keel::tools {
namespace {

bool holds_ids(const Runner& runner, size_t index) {
  const keel_tensor_info info = runner.input_info(index);
  return (info.type == KEEL_INT32 || info.type == KEEL_INT64) && !is_quantized(info) &&
         runner.input(index).shape().size() == 2;
}

bool lies_beside_ids(const Runner& runner, size_t index) {
  for (size_t i = 0; i < runner.input_count(); ++i) {
    if (i != index && holds_ids(runner, i) &&
        shape_of(runner.input(i)) == shape_of(runner.input(index))) {
      return true;
    }
  }
  return false;
}

std::vector<double> values_of(const Runner& runner, size_t index) {
  return real_values(runner.input(index), runner.input_info(index));
}

// Token types are zeros and ones too, but begin with zeros.
bool has_ones_then_zeros(const std::vector<double>& values, size_t length) {
  for (size_t i = 0; i < values.size(); ++i) {
    const bool is_first = i % length == 0;
    if (values[i] == 1 ? !is_first && values[i - 1] != 1 : values[i] != 0 || is_first) return false;
  }
  return true;
}

std::optional<size_t> guess_mask(const Runner& runner) {
  std::optional<size_t> by_values;
  for (size_t i = 0; i < runner.input_count(); ++i) {
    if (!lies_beside_ids(runner, i)) continue;
    const std::vector<double> values = values_of(runner, i);
    const auto is_bit = [](double value) { return value == 0 || value == 1; };
    if (values.empty() || !std::ranges::all_of(values, is_bit)) continue;
    const std::string name = lower_case(runner.input_info(i).name);
    // PyTorch's key_padding_mask has its ones at the padding.
    if (name.find("mask") != name.npos && name.find("padding") == name.npos) return i;
    if (!by_values && has_ones_then_zeros(values, runner.input(i).shape()[1])) by_values = i;
  }
  return by_values;
}

size_t named_input(const Runner& runner, const std::string& spelling) {
  const std::optional<int64_t> index = parse_integer(spelling);
  if (!index) return about("--padding-mask", [&] { return runner.find_input(spelling); });
  if (*index < 0 || std::cmp_greater_equal(*index, runner.input_count())) {
    reject("--padding-mask: the model has no input {}", *index);
  }
  return *index;
}

}  // namespace

bool RealTokens::covers(std::span<const int64_t> tensor) const {
  return !is_real.empty() && tensor.size() >= shape.size() &&
         std::equal(shape.begin(), shape.end(), tensor.begin());
}

std::vector<double> RealTokens::keep_real(std::span<const double> values) const {
  const size_t block = values.size() / is_real.size();
  std::vector<double> kept;
  for (size_t i = 0; i < values.size(); ++i) {
    if (is_real[i / block]) kept.push_back(values[i]);
  }
  return kept;
}

std::optional<RealTokens> find_real_tokens(const Session& session, const TaskOptions& options,
                                           Task task) {
  if (options.padding_mask == "none") return std::nullopt;
  const Runner& runner = session.runner();
  const std::optional<size_t> mask =
      options.padding_mask ? named_input(runner, *options.padding_mask) : guess_mask(runner);
  const bool has_only_ids =
      task == Task::kTokenClassification && runner.input_count() == 1 && holds_ids(runner, 0);
  if (!mask && !has_only_ids) return std::nullopt;
  const size_t index = mask.value_or(0);
  RealTokens tokens{shape_of(runner.input(index))};
  for (const double value : values_of(runner, index)) tokens.is_real.push_back(value != 0);
  for (size_t i = tokens.is_real.size(); !mask && i-- > 1;) {  // A zero before a token is one too.
    if (tokens.is_real[i] && i % tokens.shape[1] != 0) tokens.is_real[i - 1] = true;
  }
  if (!options.padding_mask) {
    session.observer().note_once(
        fmt::format("the {}zeros of input '{}' are taken for padding; see --padding-mask",
                    mask ? "" : "last ", runner.input_info(index).name));
  }
  return tokens;
}

}  // namespace keel::tools
