#include "tests/fuzz/library/model_edits.h"

#include <algorithm>
#include <cstring>

#include "keel/keel.h"
#include "subgraph_builder/graph/op.h"

namespace keel::fuzz {
namespace {

constexpr size_t kLargestConstant = size_t{32} << 10;

size_t bits_of(fb::TensorType type) { return keel_type_bits(static_cast<keel_type>(type)); }

class Editor {
 public:
  Editor(fb::ModelT& model, fb::SubGraphT& graph, Dice& dice)
      : model_(model), graph_(graph), dice_(dice) {}

  void edit() {
    using Edit = void (Editor::*)();
    static constexpr Edit kEdits[] = {&Editor::resize_everywhere,
                                      &Editor::resize_everywhere,
                                      &Editor::resize_everywhere,
                                      &Editor::reshape_one,
                                      &Editor::reshape_one,
                                      &Editor::retype,
                                      &Editor::retype,
                                      &Editor::requantize,
                                      &Editor::requantize,
                                      &Editor::change_element,
                                      &Editor::change_element,
                                      &Editor::change_element,
                                      &Editor::change_kind,
                                      &Editor::rewire,
                                      &Editor::change_operator,
                                      &Editor::change_custom_bytes,
                                      &Editor::change_ports,
                                      &Editor::change_runner_options};
    (this->*dice_.element(kEdits))();
  }

 private:
  int32_t any_index() { return static_cast<int32_t>(dice_.below(graph_.tensors.size())); }
  fb::TensorT& any_tensor() { return *dice_.element(graph_.tensors); }
  fb::OperatorT& any_operator() { return *dice_.element(graph_.operators); }

  std::vector<uint8_t>* contents(const fb::TensorT& tensor) {
    if (tensor.buffer >= model_.buffers.size()) return nullptr;
    std::vector<uint8_t>& data = model_.buffers[tensor.buffer]->data;
    return data.empty() ? nullptr : &data;
  }

  // Most changes would otherwise end at the reader's first check of sizes.
  void refit(fb::TensorT& tensor) {
    if (fb::QuantizationParametersT* q = tensor.quantization.get(); q && q->scale.size() > 1) {
      const auto axis = static_cast<size_t>(q->quantized_dimension);
      const int32_t count = axis < tensor.shape.size() ? tensor.shape[axis] : 1;
      q->scale.resize(std::clamp(count, 1, 1024), q->scale.front());
      q->zero_point.resize(q->scale.size());
    }
    std::vector<uint8_t>* data = contents(tensor);
    double bytes = static_cast<double>(bits_of(tensor.type)) / 8;
    for (const int32_t size : tensor.shape) bytes *= size;
    if (data == nullptr || bytes > kLargestConstant) return;
    for (size_t i = 0; static_cast<double>(data->size()) < bytes; ++i) data->push_back((*data)[i]);
  }

  void change_list(std::vector<int32_t>& list, int32_t item) {
    const auto at = list.begin() + static_cast<ptrdiff_t>(dice_.below(list.size()));
    if (list.empty() || dice_.one_in(4)) {
      list.insert(dice_.one_in(2) ? at : list.end(), item);
    } else if (dice_.one_in(3)) {
      list.erase(at);
    } else {
      *at = item;
    }
  }

  // Sizes that were equal stay so, and the operator is likely to accept them.
  void resize_everywhere() {
    const std::vector<int32_t>& shape = any_tensor().shape;
    if (shape.empty()) return;
    const int32_t from = dice_.element(shape);
    const auto to = static_cast<int32_t>(dice_.one_in(6) ? 0 : dice_.integer(from));
    for (const auto& tensor : graph_.tensors) {
      std::ranges::replace(tensor->shape, from, to);
      refit(*tensor);
    }
  }

  void reshape_one() {
    fb::TensorT& tensor = any_tensor();
    if (dice_.one_in(8)) {
      tensor.shape = any_tensor().shape;
    } else if (dice_.one_in(8)) {
      tensor.shape.insert(tensor.shape.begin(), dice_.below(10), dice_.among({1, 1, 2}));
    } else {
      change_list(tensor.shape, static_cast<int32_t>(dice_.integer(2)));
    }
    refit(tensor);
  }

  void retype() {
    fb::TensorT& chosen = any_tensor();
    const fb::TensorType from = chosen.type;
    const auto to = static_cast<fb::TensorType>(dice_.below(size_t{KEEL_FLOAT8_E5M2} + 1));
    const bool everywhere = dice_.one_in(2);
    for (const auto& tensor : graph_.tensors) {
      if (tensor.get() != &chosen && !(everywhere && tensor->type == from)) continue;
      tensor->type = to;
      widen_integers(*tensor, from);
      refit(*tensor);
    }
  }

  // Lists of sizes and axes keep their meaning as int64.
  void widen_integers(const fb::TensorT& tensor, fb::TensorType from) {
    std::vector<uint8_t>* data = contents(tensor);
    if (data == nullptr || from != fb::TensorType::INT32 || bits_of(tensor.type) != 64) return;
    std::vector<uint8_t> wide;
    for (size_t i = 0; i + 4 <= data->size(); i += 4) {
      wide.insert(wide.end(), &(*data)[i], &(*data)[i] + 4);
      wide.insert(wide.end(), 4, wide.back() < 0x80 ? 0 : 0xff);
    }
    *data = std::move(wide);
  }

  void requantize() {
    fb::TensorT& tensor = any_tensor();
    auto& q = tensor.quantization;
    if (q && dice_.one_in(8)) {
      q.reset();
      return;
    }
    if (!q) q = std::make_unique<fb::QuantizationParametersT>();
    if (q->scale.empty()) q->scale = {0.5F};
    q->zero_point.resize(q->scale.size());
    if (dice_.one_in(4)) {
      q->quantized_dimension = static_cast<int32_t>(dice_.below(tensor.shape.size()));
      q->scale.resize(2, q->scale.front());
      refit(tensor);
    } else if (dice_.one_in(3)) {
      int64_t& zero_point = dice_.element(q->zero_point);
      zero_point = dice_.integer(zero_point);
    } else {
      float& scale = dice_.element(q->scale);
      scale = dice_.real(scale);
    }
  }

  // Integers are shapes, axes and indices, so they are preferred.
  void change_element() {
    const fb::TensorT* tensor = &any_tensor();
    for (int tries = 0; tries < 3; ++tries) {
      const bool is_index =
          tensor->type == fb::TensorType::INT32 || tensor->type == fb::TensorType::INT64;
      if (!is_index || contents(*tensor) == nullptr) tensor = &any_tensor();
    }
    std::vector<uint8_t>* data = contents(*tensor);
    const size_t width = std::clamp<size_t>(bits_of(tensor->type) / 8, 1, 8);
    if (data == nullptr || data->size() < width) return;
    uint8_t* element = &(*data)[dice_.below(data->size() / width) * width];
    if (tensor->type == fb::TensorType::FLOAT32) {
      flatbuffers::WriteScalar(element, dice_.real(flatbuffers::ReadScalar<float>(element)));
      return;
    }
    int64_t number = 0;
    std::memcpy(&number, element, width);
    number = dice_.integer(number);
    std::memcpy(element, &number, width);
  }

  // Between a constant, an input and a variable.
  void change_kind() {
    const int32_t index = any_index();
    fb::TensorT& tensor = *graph_.tensors[index];
    if (std::erase(graph_.inputs, index) == 0 && !dice_.one_in(4)) graph_.inputs.push_back(index);
    if (dice_.one_in(4)) tensor.is_variable = !tensor.is_variable;
    if (dice_.one_in(8)) tensor.buffer = dice_.below(model_.buffers.size());
  }

  void rewire() {
    fb::OperatorT& op = any_operator();
    auto* list = dice_.among({&op.inputs, &op.inputs, &op.inputs, &op.outputs, &op.intermediates});
    change_list(*list, dice_.one_in(4) ? -1 : any_index());
  }

  void change_operator() {
    auto& operators = graph_.operators;
    const auto at = operators.begin() + static_cast<ptrdiff_t>(dice_.below(operators.size()));
    if (dice_.one_in(4)) {
      operators.insert(at, std::make_unique<fb::OperatorT>(any_operator()));
    } else if (dice_.one_in(8)) {
      operators.erase(at);
    } else {
      (*at)->opcode_index = model_.operator_codes.size();
      auto& code = model_.operator_codes.emplace_back(std::make_unique<fb::OperatorCodeT>());
      code->builtin_code = static_cast<int32_t>(dice_.below(core::kBuiltinOpCount));
    }
  }

  void change_custom_bytes() {
    std::vector<uint8_t>& options = any_operator().custom_options;
    if (options.empty()) {
      change_element();
      return;
    }
    uint8_t& byte = dice_.element(options);
    byte = static_cast<uint8_t>(dice_.one_in(2) ? dice_.next() : dice_.integer(byte));
  }

  void change_ports() {
    change_list(dice_.one_in(4) ? graph_.inputs : graph_.outputs, any_index());
  }

  // run_model() reads them there.
  void change_runner_options() {
    model_.description = {static_cast<char>(8 + dice_.below(64))};
    while (dice_.one_in(2)) {
      std::string parameter = dice_.among({"backend=keel", "backend=xnnpack", "winograd=2x2",
                                           "winograd=4x4", "tile=", "block=", "depth=", "band="});
      if (parameter.ends_with('=')) parameter += std::to_string(dice_.integer(2));
      model_.description += parameter + ",";
    }
  }

  fb::ModelT& model_;
  fb::SubGraphT& graph_;
  Dice& dice_;
};

template <typename T>
uint32_t move_to_end(std::vector<T>& from, std::vector<T>& to) {
  const size_t start = to.size();
  std::ranges::move(from, std::back_inserter(to));
  return static_cast<uint32_t>(start);
}

}  // namespace

void edit_model(fb::ModelT& model, Dice& dice) {
  fb::SubGraphT& graph = *dice.element(model.subgraphs);
  if (!graph.tensors.empty() && !graph.operators.empty()) Editor(model, graph, dice).edit();
}

void append_model(fb::ModelT& model, fb::ModelT other, Dice& dice) {
  fb::SubGraphT& graph = *model.subgraphs[0];
  fb::SubGraphT& added = *other.subgraphs[0];
  if (graph.outputs.empty() || added.inputs.empty()) return;
  const uint32_t first_buffer = move_to_end(other.buffers, model.buffers);
  const uint32_t first_code = move_to_end(other.operator_codes, model.operator_codes);
  for (const auto& tensor : added.tensors) tensor->buffer += first_buffer;
  const uint32_t first_tensor = move_to_end(added.tensors, graph.tensors);

  const int32_t joint = dice.element(graph.outputs);
  const int32_t replaced = dice.element(added.inputs);
  std::erase(added.inputs, replaced);
  const auto renumber = [&](std::vector<int32_t>& list) {
    for (int32_t& index : list) {
      if (index >= 0)
        index = index == replaced ? joint : static_cast<int32_t>(index + first_tensor);
    }
  };
  for (const auto& op : added.operators) {
    op->opcode_index += first_code;
    for (auto* list : {&op->inputs, &op->outputs, &op->intermediates}) renumber(*list);
  }
  renumber(added.inputs);
  renumber(added.outputs);
  move_to_end(added.operators, graph.operators);
  move_to_end(added.inputs, graph.inputs);
  graph.outputs = added.outputs;
}

}  // namespace keel::fuzz
