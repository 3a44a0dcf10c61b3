#include "src/generate/interface.h"

#include <algorithm>
#include <array>

namespace keel::core {
namespace {

constexpr std::pair<std::string_view, InputRole> kRoles[] = {
    {"tokens", InputRole::kTokens},
    {"token_ids", InputRole::kTokens},
    {"embeddings", InputRole::kEmbeddings},
    {"per_layer_embeddings", InputRole::kLayerEmbeddings},
    {"input_pos", InputRole::kPositions},
    {"positions", InputRole::kPositions},
    {"mask", InputRole::kMask},
    {"attn_mask", InputRole::kMask},
    {"param_tensor", InputRole::kRange},
};

// The generator sets aside memory for a conversation of this many tokens at most.
constexpr size_t kMaxCapacity = size_t{1} << 24;

template <typename... Parts>
[[noreturn]] void refuse(const Parts&... cause) {
  fail(KEEL_UNSUPPORTED, "cannot generate with this model: ", cause...);
}

std::optional<InputRole> role_of(std::string_view name) {
  for (const auto& [known, role] : kRoles) {
    if (name == known) return role;
  }
  return std::nullopt;
}

// As in "kv_cache_k_3" and "v_cache_3".
bool names_keys_or_values(std::string_view name) {
  const std::string words = concat("_", name, "_");
  return std::ranges::any_of(std::array{"_k_", "_v_", "_key_", "_value_"},
                             [&](const char* word) { return words.find(word) != words.npos; });
}

// The declared tensors of a signature.
class SignatureView {
 public:
  SignatureView(const Model& model, const Signature& signature)
      : model_(&model), signature_(&signature) {}

  const char* key() const { return signature_->key; }
  std::span<const keel_port> inputs() const { return signature_->inputs; }
  const Value& value(const keel_port& port) const {
    return model_->program().subgraphs[signature_->subgraph].graph.values[port.tensor];
  }
  const Value* output(std::string_view name) const {
    const auto found = std::ranges::find(signature_->outputs, name, &keel_port::name);
    return found != signature_->outputs.end() ? &value(*found) : nullptr;
  }
  const Value* input(InputRole role) const {
    const auto has_role = [&](const keel_port& port) { return role_of(port.name) == role; };
    const auto found = std::ranges::find_if(inputs(), has_role);
    return found != inputs().end() ? &value(*found) : nullptr;
  }
  bool has_variable_shape(const keel_port& port) const {
    const int32_t* sizes =
        model_->description().shape_signature({signature_->subgraph, port.tensor});
    return sizes != nullptr && std::count(sizes, sizes + value(port).rank(), -1) != 0;
  }

  // The length of its mask, or without one the longest axis of its keys and values.
  size_t capacity() const {
    const Value* mask = input(InputRole::kMask);
    if (mask != nullptr && mask->rank() != 0) return static_cast<size_t>(mask->shape.back());
    int64_t longest = 0;
    for (const keel_port& port : inputs()) {
      if (!names_keys_or_values(port.name)) continue;
      for (const int64_t size : value(port).shape) longest = std::max(longest, size);
    }
    return static_cast<size_t>(longest);
  }

 private:
  const Model* model_;
  const Signature* signature_;
};

// A model may have several, for caches of different lengths. It gives the longest.
SignatureView find_decode(const Model& model) {
  std::optional<SignatureView> best;
  for (const Signature& signature : model.description().signatures()) {
    const SignatureView view(model, signature);
    if (!std::string_view(view.key()).starts_with("decode") || !view.output(kLogitsName)) continue;
    if (!best || view.capacity() > best->capacity()) best = view;
  }
  if (!best) refuse("it has no signature 'decode' with an output 'logits'");
  return *best;
}

std::vector<StateTensor> find_state(const SignatureView& decode, size_t capacity) {
  std::vector<StateTensor> state;
  for (const keel_port& port : decode.inputs()) {
    const Value* output = decode.output(port.name);
    if (output == nullptr || role_of(port.name)) continue;
    const Value& input = decode.value(port);
    if (decode.has_variable_shape(port)) {
      refuse("the shape of ", Quoted{port.name}, " is left open; export it with a fixed cache");
    }
    if (output->type != input.type || output->shape != input.shape ||
        input.type == DType::kString || element_bits(input.type) < 8) {
      refuse(Quoted{port.name}, " goes in as ", input, " and comes out as ", *output);
    }
    const auto size = static_cast<int64_t>(capacity);
    const auto axes = names_keys_or_values(port.name) ? std::ranges::count(input.shape, size) : 0;
    StateTensor& tensor = state.emplace_back(StateTensor{port.name, &input, axes != 0});
    if (axes == 1)
      tensor.position_axis = std::ranges::find(input.shape, size) - input.shape.begin();
  }
  if (state.empty()) refuse(Quoted{decode.key()}, " has no cache among its inputs and outputs");
  return state;
}

bool fits(InputRole role, const Value& value, size_t length, size_t capacity) {
  constexpr TypeSet kIndexTypes{DType::kInt32, DType::kInt64};
  constexpr TypeSet kMaskTypes{DType::kBool, DType::kFloat32, DType::kFloat16};
  const auto elements = static_cast<size_t>(value.elements());
  switch (role) {
    case InputRole::kTokens:
    case InputRole::kPositions: return kIndexTypes.contains(value.type) && elements == length;
    case InputRole::kMask: return kMaskTypes.contains(value.type) && elements == length * capacity;
    case InputRole::kRange: return value.type == DType::kInt32 && elements >= 3;
    default: return value.type != DType::kString && elements != 0 && elements % length == 0;
  }
}

StepInterface describe_step(const SignatureView& view, const LanguageInterface& model) {
  const Value* positions = view.input(InputRole::kPositions);
  if (positions == nullptr || positions->elements() == 0) {
    refuse(Quoted{view.key()}, " has no input 'input_pos' or 'positions'");
  }
  if (!view.input(InputRole::kTokens) && !view.input(InputRole::kEmbeddings)) {
    refuse(Quoted{view.key()}, " has no input 'tokens', 'token_ids' or 'embeddings'");
  }
  StepInterface step{view.key(), static_cast<size_t>(positions->elements())};
  for (const keel_port& port : view.inputs()) {
    const Value& value = view.value(port);
    const std::optional<InputRole> role = role_of(port.name);
    const auto id = static_cast<ValueId>(port.tensor);
    const auto state = std::ranges::find(model.state, port.name, &StateTensor::name);
    if (role && fits(*role, value, step.length, model.capacity)) {
      step.inputs.push_back({port.name, id, &value, *role});
    } else if (state != model.state.end() && value.type == state->declared->type &&
               value.shape == state->declared->shape) {
      step.inputs.push_back({port.name, id, &value, InputRole::kState,
                             static_cast<size_t>(state - model.state.begin()),
                             view.output(port.name) != nullptr});
    } else {
      refuse("Keel does not know how to fill the input ", Quoted{port.name}, " of ",
             Quoted{view.key()}, ", which is ", value);
    }
  }
  return step;
}

}  // namespace

bool LanguageInterface::can_rewind() const {
  return std::ranges::all_of(state, &StateTensor::is_by_position);
}

bool LanguageInterface::takes(InputRole role) const {
  const auto step_takes = [&](const StepInterface& step) {
    return std::ranges::count(step.inputs, role, &StepInterface::Input::role) != 0;
  };
  return step_takes(decode) || std::ranges::any_of(prefills, step_takes);
}

LanguageInterface find_language_interface(const Model& model) {
  const SignatureView decode = find_decode(model);
  const Value& logits = *decode.output(kLogitsName);
  LanguageInterface found{decode.capacity(), static_cast<size_t>(logits.elements())};
  if (found.capacity == 0 || found.capacity > kMaxCapacity) {
    refuse("its cache must hold from 1 to ", kMaxCapacity, " tokens, not ", found.capacity);
  }
  found.state = find_state(decode, found.capacity);
  found.decode = describe_step(decode, found);
  if (found.decode.length != 1 || logits.type != DType::kFloat32 || logits.rank() == 0 ||
      logits.elements() != logits.shape.back() || logits.elements() == 0 ||
      logits.elements() > INT32_MAX) {
    refuse(Quoted{decode.key()}, " must give float32 logits for one token, but reads ",
           found.decode.length, " and gives ", logits);
  }
  for (const Signature& signature : model.description().signatures()) {
    const SignatureView view(model, signature);
    if (!std::string_view(view.key()).starts_with("prefill") || view.capacity() != found.capacity) {
      continue;
    }
    StepInterface prefill = describe_step(view, found);
    if (std::ranges::none_of(prefill.inputs, &StepInterface::Input::is_updated)) {
      refuse(Quoted{view.key()}, " has no output with the name of an input of its cache");
    }
    if (prefill.length <= found.capacity) found.prefills.push_back(std::move(prefill));
  }
  std::ranges::sort(found.prefills, {}, &StepInterface::length);
  return found;
}

}  // namespace keel::core
