#include "tests/fuzz/library/model_mutator.h"

#include <cstring>
#include <optional>
#include <vector>

#include "flatbuffers/minireflect.h"
#include "tests/fuzz/library/model_edits.h"

namespace keel::fuzz {
namespace {

// A file may name a union's type and leave its table out, but such a union cannot be packed.
void clear_if_absent(auto& choice) {
  if (choice.value == nullptr) choice.type = {};
}

void clear_absent_unions(fb::SubGraphT& graph) {
  for (const auto& op : graph.operators) {
    clear_if_absent(op->builtin_options);
    clear_if_absent(op->builtin_options2);
  }
  for (const auto& tensor : graph.tensors) {
    if (tensor->quantization) clear_if_absent(tensor->quantization->details);
    if (!tensor->sparsity) continue;
    for (const auto& dimension : tensor->sparsity->dim_metadata) {
      clear_if_absent(dimension->array_segments);
      clear_if_absent(dimension->array_indices);
    }
  }
}

std::optional<fb::ModelT> unpack(std::string_view bytes) {
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  if (!fb::VerifyModelBuffer(verifier)) return std::nullopt;
  fb::ModelT model;
  fb::GetModel(bytes.data())->UnPackTo(&model);
  if (model.subgraphs.empty()) return std::nullopt;
  for (const auto& graph : model.subgraphs) clear_absent_unions(*graph);
  return model;
}

// Defaults are written too, so that every option has bytes to change.
std::string pack(const fb::ModelT& model) {
  flatbuffers::FlatBufferBuilder builder;
  builder.ForceDefaults(true);
  fb::FinishModelBuffer(builder, fb::Model::Pack(builder, &model));
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

void change_scalar(uint8_t* field, flatbuffers::ElementaryType type, Dice& dice) {
  if (type == flatbuffers::ET_FLOAT) {
    flatbuffers::WriteScalar(field, dice.real(flatbuffers::ReadScalar<float>(field)));
    return;
  }
  const size_t bytes = flatbuffers::InlineSize(type, nullptr);
  int64_t number = 0;
  std::memcpy(&number, field, bytes);
  number = type == flatbuffers::ET_BOOL && !dice.one_in(8) ? 1 - number : dice.integer(number);
  std::memcpy(field, &number, bytes);
}

// Changes one number of a packed table, whatever its fields are.
void change_field(const void* packed, const flatbuffers::TypeTable& layout, Dice& dice) {
  if (layout.num_elems == 0) return;
  const size_t index = dice.below(layout.num_elems);
  const auto type = static_cast<flatbuffers::ElementaryType>(layout.type_codes[index].base_type);
  auto* table = static_cast<flatbuffers::Table*>(const_cast<void*>(packed));
  uint8_t* field = table->GetAddressOf(flatbuffers::FieldIndexToOffset(index));
  if (field == nullptr || type == flatbuffers::ET_UTYPE || type >= flatbuffers::ET_STRING) return;
  if (layout.type_codes[index].is_repeating == 0) {
    change_scalar(field, type, dice);
    return;
  }
  uint8_t* list = field + flatbuffers::ReadScalar<uint32_t>(field);
  const auto count = flatbuffers::ReadScalar<uint32_t>(list);
  if (count == 0) return;
  if (dice.one_in(8)) {
    flatbuffers::WriteScalar(list, count - 1);
  } else {
    change_scalar(list + 4 + dice.below(count) * flatbuffers::InlineSize(type, nullptr), type,
                  dice);
  }
}

// The packed tables that hold attributes, each with its layout.
class AttributeTables {
 public:
  explicit AttributeTables(const fb::Model& model) {
    for (const fb::SubGraph* graph : *model.subgraphs()) {
      for (size_t i = 0; i < flatbuffers::VectorLength(graph->operators()); ++i) {
        const fb::Operator& op = *graph->operators()->Get(i);
        add(op.builtin_options(), op.builtin_options_type(), fb::BuiltinOptionsTypeTable());
        add(op.builtin_options2(), op.builtin_options2_type(), fb::BuiltinOptions2TypeTable());
      }
      for (size_t i = 0; i < flatbuffers::VectorLength(graph->tensors()); ++i) {
        add_tensor(*graph->tensors()->Get(i));
      }
    }
  }

  bool empty() const { return tables_.empty(); }
  void change_one(Dice& dice) {
    const auto& [table, layout] = dice.element(tables_);
    change_field(table, *layout, dice);
  }

 private:
  void add(const void* table, auto member, const flatbuffers::TypeTable* choices) {
    const auto index = static_cast<size_t>(member);
    if (table == nullptr || index == 0 || index >= choices->num_elems) return;
    const auto* layout = choices->type_refs[choices->type_codes[index].sequence_ref]();
    if (layout->num_elems != 0) tables_.emplace_back(table, layout);
  }

  void add_tensor(const fb::Tensor& tensor) {
    if (const auto* q = tensor.quantization()) {
      add(q->details(), q->details_type(), fb::QuantizationDetailsTypeTable());
    }
    const fb::SparsityParameters* sparsity = tensor.sparsity();
    if (sparsity == nullptr || sparsity->dim_metadata() == nullptr) return;
    tables_.emplace_back(sparsity, fb::SparsityParametersTypeTable());
    for (const fb::DimensionMetadata* each : *sparsity->dim_metadata()) {
      tables_.emplace_back(each, fb::DimensionMetadataTypeTable());
      add(each->array_segments(), each->array_segments_type(), fb::SparseIndexVectorTypeTable());
      add(each->array_indices(), each->array_indices_type(), fb::SparseIndexVectorTypeTable());
    }
  }

  std::vector<std::pair<const void*, const flatbuffers::TypeTable*>> tables_;
};

}  // namespace

std::string mutate_model(std::string_view bytes, uint32_t seed) {
  std::optional<fb::ModelT> model = unpack(bytes);
  if (!model) return {};
  Dice dice(seed);
  if (dice.one_in(4)) {
    std::string packed = pack(*model);
    if (AttributeTables tables(*fb::GetModel(packed.data())); !tables.empty()) {
      tables.change_one(dice);
      return packed;
    }
  }
  edit_model(*model, dice);
  return pack(*model);
}

std::string cross_models(std::string_view bytes, std::string_view other, uint32_t seed) {
  std::optional<fb::ModelT> first = unpack(bytes);
  std::optional<fb::ModelT> second = unpack(other);
  if (!first || !second) return {};
  Dice dice(seed);
  append_model(*first, std::move(*second), dice);
  return pack(*first);
}

}  // namespace keel::fuzz
