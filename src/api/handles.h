// What the opaque handles of the C ABI are.
#pragma once

#include <memory>

#include "src/api/boundary.h"
#include "src/profile/profile.h"
#include "src/runtime/runner.h"

struct keel_model {
  std::shared_ptr<const keel::core::Model> model;
};

struct keel_workspace {
  std::shared_ptr<keel::core::Workspace> workspace;
};

struct keel_thread_pool {
  std::shared_ptr<keel::core::Workers> workers;
};

struct keel_runner {
  keel::core::Runner runner;
  mutable keel::core::CallState calls;
};

struct keel_profile {
  keel::core::Profile profile;
};

namespace keel::core {

inline const Model& unwrap(const keel_model* model) { return *required(model, "the model").model; }

// What the handles among a runner's options stand for.
inline Runner::Shared shared_by(const keel_runner_options& options) {
  return {options.workspace != nullptr ? options.workspace->workspace : nullptr,
          options.thread_pool != nullptr ? options.thread_pool->workers : nullptr,
          options.share_state_with != nullptr ? &options.share_state_with->runner : nullptr};
}

}  // namespace keel::core
