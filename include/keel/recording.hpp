// Header-only C++20 over recording.h, which documents each call.
#pragma once

#include "keel/keel.hpp"
#include "keel/recording.h"

#ifdef KEEL_HAS_CPP_API  // Otherwise keel.hpp has said why not.

#include <memory>
#include <string>

namespace keel {

using RecordingOptions = keel_recording_options;

class Recording {
 public:
  explicit Recording(const Model& model, const RecordingOptions& options = {}) {
    const auto sized = detail::sized(options);
    handle_.reset(detail::receive<keel_recording*>(keel_recording_create, model.get(), &sized));
  }

  void add(Runner& runner) { check(keel_recording_add(get(), runner.get())); }
  size_t run_count() const { return keel_recording_run_count(get()); }

  std::string json() {
    const auto text = detail::receive<keel_string>(keel_recording_json, get());
    return {text.data, text.size};
  }
  void save(const std::string& path) const { check(keel_recording_save(get(), path.c_str())); }

  keel_recording* get() const { return handle_.get(); }

 private:
  struct Release {
    void operator()(keel_recording* recording) const { keel_recording_release(recording); }
  };

  std::unique_ptr<keel_recording, Release> handle_;
};

}  // namespace keel

#endif  // KEEL_HAS_CPP_API
