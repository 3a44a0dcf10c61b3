#include "subgraph_builder/tflite/field_checks.h"

#include <algorithm>

#include "base/error.h"
#include "subgraph_builder/tflite/schema_generated.h"

namespace keel::core {
namespace {

using flatbuffers::Table;
using flatbuffers::TypeTable;
using flatbuffers::voffset_t;

constexpr const char* kAdvice = " is newer than Keel: update Keel, or use an older converter";

// A table's vtable: two sizes, and then the offset of each field, or 0 if it is not set.
class FieldOffsets {
 public:
  explicit FieldOffsets(const void* table)
      : table_(static_cast<const uint8_t*>(table)),
        vtable_(static_cast<const Table*>(table)->GetVTable()) {}

  size_t count() const { return std::max<size_t>(entry(0) / sizeof(voffset_t), 2) - 2; }
  // Null if it is not set.
  const uint8_t* field(size_t slot) const {
    return entry(slot + 2) == 0 ? nullptr : table_ + entry(slot + 2);
  }

 private:
  voffset_t entry(size_t index) const {
    return flatbuffers::ReadScalar<voffset_t>(vtable_ + index * sizeof(voffset_t));
  }

  const uint8_t* table_;
  const uint8_t* vtable_;
};

[[gnu::cold]] void scan_new_slots(const FieldOffsets& offsets, size_t known, const char* name) {
  // Writers end a vtable at its last field that is set. Tables share vtables, so scanning all of a
  // long one for each of them would take quadratic time.
  constexpr size_t kMostEmptySlots = 64;
  for (size_t slot = known; slot < offsets.count(); ++slot) {
    const bool is_past_scan = slot == known + kMostEmptySlots;
    if (is_past_scan || offsets.field(slot) != nullptr) {
      fail(KEEL_UNSUPPORTED, "field ", is_past_scan ? offsets.count() - 1 : slot, " of ", name,
           kAdvice);
    }
  }
}

// This is all that a table of plain numbers, text and bytes needs.
void check_for_new_slots(const FieldOffsets& offsets, const TypeTable& layout, const char* name) {
  if (offsets.count() > layout.num_elems) scan_new_slots(offsets, layout.num_elems, name);
}

// The schema's enumerations take one byte or four, and count from 0.
int64_t read_enumerator(const uint8_t* field, unsigned type) {
  if (type == flatbuffers::ET_CHAR) return flatbuffers::ReadScalar<int8_t>(field);
  if (type == flatbuffers::ET_UTYPE) return *field;
  return flatbuffers::ReadScalar<int32_t>(field);
}

const uint8_t* follow(const uint8_t* offset) {
  return offset + flatbuffers::ReadScalar<flatbuffers::uoffset_t>(offset);
}

// It visits only what the verifier has, and recurses no deeper than the schema's tables nest.
void check_table(const void* table, const TypeTable& layout, const char* name) {
  const FieldOffsets offsets(table);
  check_for_new_slots(offsets, layout, name);
  const size_t count = std::min(offsets.count(), layout.num_elems);
  for (size_t slot = 0; slot < count; ++slot) {
    const flatbuffers::TypeCode code = layout.type_codes[slot];
    const uint8_t* field = code.sequence_ref < 0 ? nullptr : offsets.field(slot);
    if (field == nullptr) continue;
    const TypeTable& type = *layout.type_refs[code.sequence_ref]();
    if (code.base_type != flatbuffers::ET_SEQUENCE) {
      if (code.is_repeating != 0) continue;  // Only in the options of operators that Keel lacks.
      const int64_t value = read_enumerator(field, code.base_type);
      if (value < 0 || static_cast<size_t>(value) >= type.num_elems) {
        fail(KEEL_UNSUPPORTED, name, ".", layout.names[slot], " ", value, kAdvice);
      }
    } else if (type.st == flatbuffers::ST_UNION) {
      const uint8_t* member = offsets.field(slot - 1);
      if (member == nullptr || *member == 0) continue;
      const TypeTable& chosen = *type.type_refs[type.type_codes[*member].sequence_ref]();
      check_table(follow(field), chosen, type.names[*member]);
    } else if (code.is_repeating != 0) {
      using Tables = flatbuffers::Vector<flatbuffers::Offset<Table>>;
      for (const Table* item : *reinterpret_cast<const Tables*>(follow(field))) {
        check_table(item, type, layout.names[slot]);
      }
    } else {
      check_table(follow(field), type, layout.names[slot]);
    }
  }
}

}  // namespace

void check_fields(const tflite::Model& model) {
  check_for_new_slots(FieldOffsets(&model), *tflite::ModelTypeTable(), "Model");
}

void check_fields(const tflite::SubGraph& subgraph) {
  check_for_new_slots(FieldOffsets(&subgraph), *tflite::SubGraphTypeTable(), "SubGraph");
}

void check_fields(const tflite::SignatureDef& signature) {
  check_table(&signature, *tflite::SignatureDefTypeTable(), "SignatureDef");
}

void check_fields(const tflite::ExternalBuffer& buffer) {
  check_for_new_slots(FieldOffsets(&buffer), *tflite::ExternalBufferTypeTable(), "ExternalBuffer");
  const std::string_view packing = flatbuffers::GetStringView(buffer.packing());
  if (!packing.empty() && packing != "unpacked") {
    fail(KEEL_UNSUPPORTED, "ExternalBuffer.packing ", Quoted{packing}, kAdvice);
  }
}

void check_fields(const tflite::Model& model, const tflite::Tensor& tensor) {
  check_table(&tensor, *tflite::TensorTypeTable(), "Tensor");
  if (tensor.buffer() != 0 && tensor.buffer() < flatbuffers::VectorLength(model.buffers())) {
    check_for_new_slots(FieldOffsets(model.buffers()->Get(tensor.buffer())),
                        *tflite::BufferTypeTable(), "Buffer");
  }
  const tflite::QuantizationParameters* quantization = tensor.quantization();
  if (quantization != nullptr && quantization->details_as_CustomQuantization() != nullptr) {
    fail(KEEL_UNSUPPORTED, "only the tool that wrote its CustomQuantization knows what that means");
  }
}

void check_fields(const tflite::Model& model, const tflite::Operator& op) {
  check_table(&op, *tflite::OperatorTypeTable(), "Operator");
  check_for_new_slots(FieldOffsets(model.operator_codes()->Get(op.opcode_index())),
                      *tflite::OperatorCodeTypeTable(), "OperatorCode");
}

}  // namespace keel::core
