#include "subgraph_builder/tflite/external_buffers.h"

#include "subgraph_builder/container/container.h"
#include "subgraph_builder/tflite/field_checks.h"
#include "subgraph_builder/tflite/schema_generated.h"

namespace keel::core {
namespace {

constexpr size_t kMaxGroups = 1024;
// The group that LiteRT-LM looks for in a model's section of weights.
constexpr std::string_view kSectionGroup = "tflite_weights";

const ConstantSource& open_group(std::string_view name, bool is_only_group, LoadedModel& model) {
  const Container& container = *model.container;
  const Section* section = container.find(name);
  if (section == nullptr && model.section != nullptr && (is_only_group || name == kSectionGroup)) {
    section = container.find(concat(model.section->name, kWeightsSuffix));
  }
  if (section == nullptr) return model.sources.add(container.map_neighbour(name));
  if (section->kind == KEEL_SECTION_COMPRESSED) {
    fail(KEEL_UNSUPPORTED, "its contents are compressed, in ", Quoted{section->name});
  }
  return model.sources.add(section->bytes, container.mapping());
}

}  // namespace

ExternalBuffers::ExternalBuffers(const ModelFile& file, LoadedModel& model)
    : total_bytes_(file.bytes().size()) {
  const auto* buffers = file.root().external_buffers();
  const auto* groups = file.root().external_buffer_groups();
  if (buffers == nullptr) return;
  for (const tflite::ExternalBuffer* buffer : *buffers) {
    buffers_.try_emplace(buffer->id(), buffer);
    if (buffer->group() < flatbuffers::VectorLength(groups)) groups_.try_emplace(buffer->group());
  }
  if (groups_.size() > kMaxGroups) {
    fail(KEEL_UNSUPPORTED, "the model is past the limit of ", kMaxGroups, " files of weights");
  }
  // In the file's order, since a source's number is part of the keys of its packed weights.
  std::unordered_map<std::string_view, uint32_t> first_with_name;
  for (uint32_t index = 0; index < flatbuffers::VectorLength(groups); ++index) {
    const auto group = groups_.find(index);
    if (group == groups_.end()) continue;
    const std::string_view name = flatbuffers::GetStringView(groups->Get(index)->name());
    const auto [first, is_new] = first_with_name.try_emplace(name, index);
    if (!is_new) {
      group->second = groups_.at(first->second);
      continue;
    }
    try {
      const ConstantSource& source = open_group(name, groups_.size() == 1, model);
      group->second = &source;
      total_bytes_ += source.bytes().size();
    } catch (const Error& error) {
      group->second = error;
    }
  }
}

StoredContents ExternalBuffers::find(uint32_t id) const {
  const auto found = buffers_.find(id);
  if (found == buffers_.end()) {
    fail(KEEL_UNSUPPORTED, "its contents are in another file, but the model does not say where ",
         "external buffer ", id, " lies");
  }
  const tflite::ExternalBuffer& buffer = *found->second;
  check_fields(buffer);
  const auto group = groups_.find(buffer.group());
  require(group != groups_.end(), "group ", buffer.group(), " of external buffers does not exist");
  if (const Error* error = std::get_if<Error>(&group->second)) fail(error->status(), error->what());

  const ConstantSource* source = std::get<const ConstantSource*>(group->second);
  const size_t size = source->bytes().size();
  require(buffer.offset() <= size && buffer.length() <= size - buffer.offset(),
          "the model's weights are truncated or damaged: they have ", size, " bytes, but it needs ",
          buffer.length(), " at offset ", buffer.offset());
  return {source, source->bytes().subspan(buffer.offset(), buffer.length())};
}

}  // namespace keel::core
