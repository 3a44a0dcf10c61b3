#include "subgraph_builder/container/container.h"

#include <algorithm>
#include <filesystem>
#include <system_error>

#include "base/platform/path.h"
#include "subgraph_builder/container/litertlm.h"
#include "subgraph_builder/container/task.h"

namespace keel::core {
namespace {

namespace fs = std::filesystem;

char to_lower(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

bool is_model(const Section& section) { return section.kind == KEEL_SECTION_MODEL; }

// The same names are refused on every system, so a model that opens on one opens on all.
bool is_plain_relative_path(std::string_view name) {
  using namespace std::string_view_literals;
  if (name.empty() || name.front() == '/' || name.find_first_of("\\:\0"sv) != name.npos) {
    return false;
  }
  return concat("/", name, "/").find("/../") == std::string::npos;
}

bool lies_within(const fs::path& file, const fs::path& folder) {
  return !folder.empty() &&
         std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first ==
             folder.end();
}

}  // namespace

Container::Container(const std::string& path) : Container(std::make_shared<MappedFile>(path)) {
  std::error_code ignored;
  path_ = platform::path_to_utf8(fs::absolute(platform::path_from_utf8(path), ignored));
}

Container::Container(std::shared_ptr<const MappedFile> mapping)
    : mapping_(std::move(mapping)), bytes_(mapping_->bytes()) {
  read_sections();
}

Container::Container(std::span<const std::byte> borrowed) : bytes_(borrowed) { read_sections(); }

void Container::read_sections() {
  const auto language_section = [&] {
    const auto found = std::ranges::find(sections_, KEEL_SECTION_LANGUAGE_INFO, &Section::kind);
    return found != sections_.end() ? found->bytes : std::span<const std::byte>();
  };
  if (is_litertlm(bytes_)) {
    format_ = "litertlm";
    sections_ = read_litertlm(bytes_);
    language_.read_litertlm(language_section());
  } else if (is_task(bytes_)) {
    format_ = "task";
    sections_ = read_task(bytes_);
    if (find(kDecoderSection) != nullptr) language_.read_task(language_section());
  }
}

const Section* Container::find(std::string_view name) const {
  const auto found = std::ranges::find_if(sections_, [&](const Section& section) {
    return std::ranges::equal(section.name, name, {}, to_lower, to_lower);
  });
  return found != sections_.end() ? &*found : nullptr;
}

std::string Container::list_models() const {
  constexpr size_t kLongestList = 2048;
  std::string list;
  for (const Section& section : sections_) {
    if (list.size() > kLongestList) return list + " and more";
    if (is_model(section)) list += concat(list.empty() ? "" : ", ", Quoted{section.name});
  }
  return list;
}

const Section* Container::choose_model(const char* name) const {
  if (format_ == nullptr) {
    require_argument(name == nullptr, "a section can be chosen only in a .litertlm or a .task");
    return nullptr;
  }
  const Section* chosen = find(name != nullptr ? name : kDecoderSection);
  if (chosen != nullptr && chosen->kind != KEEL_SECTION_COMPRESSED) {
    if (is_model(*chosen)) return chosen;
    require(name != nullptr, "section ", Quoted{chosen->name}, " is not a .tflite model");
  }
  const auto model_count = std::ranges::count_if(sections_, is_model);
  for (const Section& section : sections_) {
    const bool is_wanted =
        &section == chosen || (model_count == 0 && section.name.ends_with(".tflite"));
    if (is_wanted && section.kind == KEEL_SECTION_COMPRESSED) {
      fail(KEEL_UNSUPPORTED, Quoted{section.name}, " is compressed in the ZIP archive, so it ",
           "cannot be mapped; unpack it, or store it with `zip -0`");
    }
  }
  require(model_count != 0,
          is_task(bytes_) ? "the file is not a .tflite model but a ZIP archive without one, such "
                            "as a .keras or .pt file; convert it with LiteRT's converter"
                          : "the .litertlm holds no .tflite model");
  if (name != nullptr) {
    fail(KEEL_INVALID_ARGUMENT, "the file holds no model ", Quoted{name}, "; it has ",
         list_models());
  }
  require_argument(model_count == 1, "the file holds ", model_count,
                   " models, so name the section of one: ", list_models());
  return &*std::ranges::find_if(sections_, is_model);
}

std::shared_ptr<const MappedFile> Container::map_neighbour(std::string_view name) const {
  if (path_.empty()) {
    fail(KEEL_UNSUPPORTED, "its contents are in another file, ", Quoted{name},
         "; open the model by its path");
  }
  const auto refuse = [&] {
    fail(KEEL_UNSUPPORTED, "its contents are in another file, ", Quoted{name},
         ", which does not lie in the model's folder");
  };
  if (!is_plain_relative_path(name)) refuse();
  const fs::path model = platform::path_from_utf8(path_);
  const fs::path folder = model.parent_path();
  std::error_code error;
  const fs::path target = fs::canonical(folder / platform::path_from_utf8(name), error);
  if (error) {
    fail(KEEL_IO_ERROR, "cannot open the file of its contents, ", Quoted{name},
         ", beside the model: ", error.message());
  }
  // Download caches keep a model and its weights as links into one other folder.
  if (!lies_within(target, fs::canonical(folder, error)) &&
      target.parent_path() != fs::canonical(model, error).parent_path()) {
    refuse();
  }
  return std::make_shared<MappedFile>(platform::path_to_utf8(target));
}

}  // namespace keel::core
