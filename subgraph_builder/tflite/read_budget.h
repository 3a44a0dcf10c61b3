#pragma once

#include <cstddef>
#include <cstdint>

namespace keel::tflite {
struct Model;
}  // namespace keel::tflite

namespace keel::core {

// Any number of a flatbuffer's tables may point at one long list or one buffer, so the work of
// reading a file could grow with the square of its size. This holds it to a fixed multiple.
class ReadBudget {
 public:
  explicit ReadBudget(size_t file_bytes);

  // Throws once the total is past the limit.
  void spend(uint64_t bytes);
  // Spends each list that Keel reads, once for each table that points at it. It reads none.
  void spend_lists(const tflite::Model& model);

 private:
  uint64_t limit_;
  uint64_t spent_ = 0;
};

}  // namespace keel::core
