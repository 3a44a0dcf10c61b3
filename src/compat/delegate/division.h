// Which of a model's operators Keel takes, and the model that runs them.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "keel/keel.hpp"
#include "keel/tflite_types.h"
#include "src/compat/delegate/file_tables.h"

namespace keel::delegate {

// The host's nodes that become one, which one runner serves.
struct Part {
  std::vector<int> nodes;
  Slice slice;
  std::vector<int> variables;  // The variable tensors that it uses.

  bool operator==(const Part&) const = default;
};

// If Keel can run every operator, each signature is one part and runs from the file as it is, with
// its control flow and its resources. Otherwise those stay with the host, and the parts are the
// stretches between the host's operators. Interpreters that divide a model alike share a Division,
// and so the packed weights.
class Division {
 public:
  using Shared = std::shared_ptr<const Division>;

  // Returns one of `known` if it fits. They are all of `file`.
  static Shared make(TfLiteContext* context, const Model& file, const ModelOptions& options,
                     std::span<const Shared> known);

  const Model& file() const { return file_; }
  // That of the runners: the file, or its slices.
  const Model& runnable() const { return runnable_; }
  const std::vector<Part>& parts() const { return parts_; }
  // Variables and tables behind handles, whose shapes a run of any signature may change.
  bool has_resources() const { return has_resources_; }

  // `options` needs no signature.
  Runner make_runner(size_t part, RunnerOptions options) const;
  // What a reader needs in order to find in the file an operator that the part's runner names.
  // Empty if both number them alike.
  std::string describe_numbering(size_t part) const;
  bool is_sliced() const { return sliced_file_.has_value(); }

 private:
  Division(const Model& file, std::vector<Part> parts);
  Division(const Model& file, std::vector<Part> parts, const ModelOptions& options);

  Model file_;
  std::vector<Part> parts_;
  std::optional<SlicedFile> sliced_file_;
  Model runnable_;
  bool has_resources_ = false;
};

}  // namespace keel::delegate
