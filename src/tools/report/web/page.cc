#include "src/tools/report/web/page.h"

#include <fmt/core.h>

namespace keel::tools {
namespace {

using namespace std::string_view_literals;  // For files.inc.

struct WebFile {
  std::string_view name;
  std::string_view content;
};

// This folder's files in alphabetical order, and then other projects' libraries.
constexpr WebFile kWebFiles[] = {
#include "src/tools/report/web/files.inc"
};

std::string concatenate(std::string_view prefix, std::string_view suffix) {
  std::string text;
  for (const auto& [name, content] : kWebFiles) {
    if (name.starts_with(prefix) && name.ends_with(suffix)) text += content;
  }
  return text;
}

// JSON has '<' only within strings. Without any, no name can close the element that holds it.
std::string for_script_element(std::string_view json) {
  std::string text;
  text.reserve(json.size());
  for (const char each : json) each == '<' ? text += "\\u003c" : text += each;
  return text;
}

}  // namespace

std::string render_page(std::string_view name, const Json& data) {
  return fmt::format(fmt::runtime(concatenate("page", ".html")),
                     fmt::arg("style", concatenate("page", ".css") + concatenate(name, ".css")),
                     fmt::arg("body", concatenate(name, ".html")),
                     fmt::arg("data", for_script_element(data.dump())),
                     fmt::arg("libraries", concatenate(fmt::format("library_{}", name), ".js")),
                     fmt::arg("script", concatenate("page", ".js") + concatenate(name, ".js")));
}

}  // namespace keel::tools
