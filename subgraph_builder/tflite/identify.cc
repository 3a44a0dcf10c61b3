#include "subgraph_builder/tflite/identify.h"

#include <algorithm>
#include <string_view>

#include "base/error.h"

namespace keel::core {
namespace {

using namespace std::string_view_literals;

struct Lookalike {
  size_t offset;
  std::string_view magic;
  const char* advice;
};

constexpr Lookalike kLookalikes[] = {
    {0, "version https://git-lfs", "a Git LFS pointer; fetch the model with `git lfs pull`"},
    {0, "\x1F\x8B", "a gzip archive; unpack it"},
    {0, "\x89HDF", "an HDF5 (Keras) file; convert it with LiteRT's converter"},
    {0, "\x93NUMPY", "a NumPy array; pass it as an input"},
    {0, "GGUF", "a GGUF model; export the original with LiteRT's converter"},
    {4, "ET12", "an ExecuTorch program; export the original with LiteRT's converter"},
    {4, "ORTM", "an ONNX Runtime model; convert the original to .tflite"},
    {8, "{\"", "a safetensors file; export the model with LiteRT's converter"},
    {0, "<", "an HTML or XML page, perhaps from a failed download; download the model again"},
    {0, "{", "JSON text, perhaps from a failed download; download the model again"},
};

// An ONNX model opens with its small version number, followed by another field of the same message.
bool looks_like_onnx(std::string_view head) {
  return head.size() > 2 && head[0] == '\x08' && head[1] > 0 && head[1] < 32 &&
         "\x12\x1A\x22\x28\x32\x3A\x42"sv.find(head[2]) != std::string_view::npos;
}

}  // namespace

void require_tflite_header(std::span<const std::byte> bytes) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  const auto has = [&](size_t offset, std::string_view magic) {
    return text.substr(std::min(offset, text.size())).starts_with(magic);
  };
  if (has(4, "TFL3")) return;
  require(!text.empty(), "the file is empty; download or export the model again");
  require(text.size() >= 8, "the file is truncated or damaged: it has only ", text.size(),
          " bytes");
  for (const Lookalike& other : kLookalikes) {
    require(!has(other.offset, other.magic), "the file is not a .tflite model but ", other.advice);
  }
  require(!looks_like_onnx(text),
          "the file is not a .tflite model but an ONNX model; convert it to .tflite, or export the "
          "original with LiteRT's converter");
  fail(KEEL_INVALID_MODEL, "the file is not a .tflite model: it lacks the TFL3 identifier");
}

}  // namespace keel::core
