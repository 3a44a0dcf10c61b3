#include "subgraph_builder/xnnpack/workspace.h"

#include "subgraph_builder/xnnpack/internals.h"

namespace keel::core {

XnnWorkspace::~XnnWorkspace() {
  if (handle_ != nullptr) xnn_release_workspace(handle_);
}

xnn_workspace* XnnWorkspace::handle() {
  if (handle_ == nullptr && xnn_initialize(nullptr) == xnn_status_success) {
    xnn_create_workspace(&handle_);
  }
  return handle_;
}

size_t XnnWorkspace::bytes() const {
  return handle_ != nullptr ? xnn_internals::workspace_bytes(handle_) : 0;
}

void XnnWorkspace::trim() {
  if (handle_ != nullptr) xnn_internals::free_memory(handle_);
}

}  // namespace keel::core
