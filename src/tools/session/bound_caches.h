// For timing a model as its users run it: with each KV cache updated in place.
#pragma once

#include <cstddef>
#include <vector>

#include "src/tools/io/array.h"
#include "src/tools/session/session.h"

namespace keel::tools {

// A cache is an input that only one operator reads, and whose next contents that operator outputs:
// a DYNAMIC_UPDATE_SLICE, or a composite with an output of the input's name, type and shape.
class BoundCaches {
 public:
  BoundCaches() = default;
  // Sets the runner's other inputs, and keeps the contents of the caches.
  BoundCaches(Session& session, std::vector<Array> inputs);

  // Binds each cache as its input and its output, which plans. The runner then needs this object.
  void bind(Runner& runner) const;

 private:
  std::vector<std::vector<std::byte>> memory_;
  std::vector<keel_binding> bindings_;
};

}  // namespace keel::tools
