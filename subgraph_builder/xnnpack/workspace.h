#pragma once

#include <cstddef>

struct xnn_workspace;

namespace keel::core {

// The one xnn_workspace that all partitions of a Workspace share. It holds what never leaves a
// partition: operators' scratch and dynamically quantized activations. XNNPACK locks nothing, so
// the owner serialises every use of it and of its partitions.
class XnnWorkspace {
 public:
  XnnWorkspace() = default;
  ~XnnWorkspace();
  XnnWorkspace(const XnnWorkspace&) = delete;
  XnnWorkspace& operator=(const XnnWorkspace&) = delete;

  // Starts XNNPACK on first use. Null if it does not run on this CPU.
  xnn_workspace* handle();
  size_t bytes() const;
  // Every partition must be bound again afterwards.
  void trim();

 private:
  xnn_workspace* handle_ = nullptr;
};

}  // namespace keel::core
