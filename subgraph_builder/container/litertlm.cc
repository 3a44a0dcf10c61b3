#include "subgraph_builder/container/litertlm.h"

#include "subgraph_builder/container/litertlm_generated.h"

namespace keel::core {
namespace {

constexpr std::string_view kMagic = "LITERTLM";
constexpr uint32_t kMajorVersion = 1;
constexpr size_t kHeaderEndField = 24;
constexpr size_t kHeaderBegin = 32;
constexpr size_t kMaxHeaderBytes = size_t{16} << 20;

// The role of the model that a section belongs to. Empty if it names none.
std::string_view model_type_of(const litertlm::SectionEntry& entry) {
  if (entry.properties() == nullptr) return {};
  for (const litertlm::Property* property : *entry.properties()) {
    const litertlm::Text* text = property->value_as_Text();
    if (text != nullptr && flatbuffers::GetStringView(property->key()) == "model_type") {
      return flatbuffers::GetStringView(text->value());
    }
  }
  return {};
}

// The format gives its sections no names, so they are named for what they hold.
Section describe(const litertlm::SectionEntry& entry, size_t index) {
  const std::string_view model_type = model_type_of(entry);
  const std::string_view model = model_type.empty() ? kDecoderSection : model_type;
  // Only where a name uses it, since only names have a limit on their length.
  const auto owner = [&] { return model == kDecoderSection ? "" : concat(model, "."); };
  switch (entry.type()) {
    using enum litertlm::SectionType;
    case MODEL: return {std::string(model), KEEL_SECTION_MODEL};
    case WEIGHTS: return {concat(model, kWeightsSuffix), KEEL_SECTION_WEIGHTS};
    case SENTENCEPIECE: return {owner() + "tokenizer", KEEL_SECTION_SENTENCEPIECE};
    case TOKENIZER_JSON: return {owner() + "tokenizer", KEEL_SECTION_TOKENIZER_JSON};
    case LLM_METADATA: return {owner() + "metadata", KEEL_SECTION_LANGUAGE_INFO};
    default: return {concat("section_", index), KEEL_SECTION_OTHER};
  }
}

}  // namespace

bool is_litertlm(std::span<const std::byte> file) { return as_text(file).starts_with(kMagic); }

std::vector<Section> read_litertlm(std::span<const std::byte> file) {
  const ContainerReader reader(file, ".litertlm");
  if (const uint64_t version = reader.number<uint32_t>(kMagic.size()); version != kMajorVersion) {
    fail(KEEL_UNSUPPORTED, "the .litertlm has version ", version, ", and Keel reads ",
         kMajorVersion);
  }
  const uint64_t header_end = reader.number<uint64_t>(kHeaderEndField);
  if (header_end <= kHeaderBegin) {
    reader.fail_as_damaged("its header cannot end at byte ", header_end);
  }
  const std::string_view stored = as_text(reader.range(kHeaderBegin, header_end - kHeaderBegin));
  if (stored.size() > kMaxHeaderBytes) {
    fail(KEEL_UNSUPPORTED, "the header of the .litertlm is past the limit of ", kMaxHeaderBytes,
         " bytes");
  }
  // A copy is aligned, wherever the caller's bytes lie.
  const std::vector<uint8_t> header(stored.begin(), stored.end());
  flatbuffers::Verifier verifier(header.data(), header.size());
  if (!litertlm::VerifyHeaderBuffer(verifier)) reader.fail_as_damaged("its header is unreadable");

  std::vector<Section> sections;
  const litertlm::SectionList* list = litertlm::GetHeader(header.data())->sections();
  if (list == nullptr || list->entries() == nullptr) return sections;
  for (const litertlm::SectionEntry* entry : *list->entries()) {
    Section section = describe(*entry, sections.size());
    if (entry->begin() < header_end || entry->end() < entry->begin()) {
      reader.fail_as_damaged("section ", Quoted{section.name}, " cannot reach from byte ",
                             entry->begin(), " to ", entry->end());
    }
    section.bytes = reader.range(entry->begin(), entry->end() - entry->begin());
    add_section(sections, std::move(section));
  }
  return sections;
}

}  // namespace keel::core
