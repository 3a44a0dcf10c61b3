#include "keel/recording.h"

#include "base/files.h"
#include "src/api/boundary.h"
#include "src/api/handles.h"
#include "src/profile/recording.h"
#include "src/profile/saved_profile.h"

using namespace keel::core;

struct keel_recording {
  std::shared_ptr<const Model> model;
  ProfileLabels labels;
  Recording recording;
  std::string json;
};

namespace {

std::string text_or_empty(const char* text) { return text != nullptr ? text : ""; }

RunConditions conditions_of(const Runner& runner) {
  RunConditions conditions{.threads = runner.threads(),
                           .precision = runner.optimizations().precision(),
                           .memory = runner.memory(),
                           .has_cache_folder = runner.model().cache_folder().has_value()};
  const Ports& ports = runner.ports();
  for (size_t i = 0; i < ports.count(Ports::Side::kInput); ++i) {
    conditions.inputs.push_back(observe_input(ports.info(Ports::Side::kInput, i), ports.input(i)));
  }
  return conditions;
}

std::string json_of(const keel_recording& handle) {
  require_argument(handle.recording.run_count() > 0, "the recording has no runs");
  return write_saved_profile(handle.recording, handle.labels, handle.model->description(),
                             handle.model->program());
}

}  // namespace

keel_status keel_recording_create(const keel_model* handle, const keel_recording_options* given,
                                  keel_recording** recording) {
  return catch_errors([&] {
    keel_recording*& result = required(recording, "the result");
    const keel_recording_options options = read_options(given);
    const std::shared_ptr<const Model>& model = required(handle, "the model").model;
    result = new keel_recording{model,
                                {.keel_version = keel_version(),
                                 .model = text_or_empty(options.model_name),
                                 .device = text_or_empty(options.device_name),
                                 .settings = text_or_empty(options.settings)},
                                Recording(model->description())};
  });
}

void keel_recording_release(keel_recording* recording) { delete recording; }

keel_status keel_recording_add(keel_recording* recording, keel_runner* runner) {
  return call_exclusively(runner, "the runner", [&] {
    keel_recording& handle = required(recording, "the recording");
    require_argument(&runner->runner.model() == handle.model.get(),
                     "the runner is of another model than the recording");
    const Profile profile = runner->runner.profile();
    handle.recording.add(profile, conditions_of(runner->runner));
  });
}

size_t keel_recording_run_count(const keel_recording* recording) {
  return recording != nullptr ? recording->recording.run_count() : 0;
}

keel_status keel_recording_json(keel_recording* recording, keel_string* json) {
  return catch_errors([&] {
    keel_string& result = required(json, "the result");
    keel_recording& handle = required(recording, "the recording");
    handle.json = json_of(handle);
    result = {handle.json.c_str(), handle.json.size()};
  });
}

keel_status keel_recording_save(const keel_recording* recording, const char* path) {
  return catch_errors([&] {
    write_atomically(&required(path, "the path"), json_of(required(recording, "the recording")),
                     keel::platform::File::Readers::kAnyone);
  });
}
