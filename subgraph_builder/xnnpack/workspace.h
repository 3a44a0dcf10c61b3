#pragma once

#include <cstddef>
#include <list>

struct xnn_runtime;
struct xnn_workspace;

namespace keel::core {

// The one xnn_workspace that all partitions of a Workspace share. It holds what never leaves a
// partition: operators' scratch and dynamically quantized activations. XNNPACK locks nothing, so
// the owner serialises every use of it and of its partitions.
class XnnWorkspace {
 public:
  // Owns a runtime of this workspace. It must be made just before the runtime is created.
  class User {
   public:
    explicit User(XnnWorkspace& workspace);
    ~User();
    User(const User&) = delete;
    User& operator=(const User&) = delete;

    xnn_runtime*& runtime() const { return *position_; }

   private:
    std::list<xnn_runtime*>& users_;
    std::list<xnn_runtime*>::iterator position_;
  };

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
  // Newest first, like XNNPACK's own list, which it would search for each runtime that goes.
  std::list<xnn_runtime*> users_;
};

}  // namespace keel::core
