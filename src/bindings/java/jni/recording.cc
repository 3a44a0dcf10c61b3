// The functions of keel.Native for recordings.
#include "keel/recording.h"

#include "src/bindings/java/jni/bridge.h"

namespace keel::java {

KEEL_NATIVE(jlong, createRecording, jlong model, jbyteArray model_name, jbyteArray device_name,
            jbyteArray settings) {
  return boundary(env, [&] {
    const Text texts[] = {{env, model_name}, {env, device_name}, {env, settings}};
    const auto options = detail::sized(keel_recording_options{.model_name = texts[0].c_str(),
                                                              .device_name = texts[1].c_str(),
                                                              .settings = texts[2].c_str()});
    return to_address(detail::receive<keel_recording*>(keel_recording_create,
                                                       from_address<keel_model>(model), &options));
  });
}

KEEL_NATIVE(void, addToRecording, jlong recording, jlong runner) {
  boundary(env, [&] {
    check(keel_recording_add(from_address<keel_recording>(recording),
                             from_address<keel_runner>(runner)));
  });
}

KEEL_NATIVE(jlong, recordedRuns, jlong recording) {
  return static_cast<jlong>(keel_recording_run_count(from_address<keel_recording>(recording)));
}

KEEL_NATIVE(jbyteArray, recordingJson, jlong recording) {
  return boundary(env, [&] {
    const auto json =
        detail::receive<keel_string>(keel_recording_json, from_address<keel_recording>(recording));
    return to_java(env, std::string_view(json.data, json.size));
  });
}

KEEL_NATIVE(void, saveRecording, jlong recording, jbyteArray path) {
  boundary(env, [&] {
    check(keel_recording_save(from_address<keel_recording>(recording), Text(env, path).c_str()));
  });
}

}  // namespace keel::java
