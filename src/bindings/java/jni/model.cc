// The functions of keel.Native for models, and for what their runners share.
#include "keel/fallback.h"
#include "keel/recording.h"
#include "src/bindings/java/jni/bridge.h"

namespace keel::java {
namespace {

template <typename Open, typename... Source>
jlong open_model(JNIEnv* env, jbyteArray cache_dir, jlong budget, Open open, Source... source) {
  const Text folder(env, cache_dir);
  const auto options = detail::sized(ModelOptions{
      .cache_dir = folder.c_str(), .cache_budget_bytes = static_cast<uint64_t>(budget)});
  return to_address(detail::receive<keel_model*>(open, source..., &options));
}

jobjectArray names_of(JNIEnv* env, const keel_port* ports, size_t count) {
  return make_array(env, classes().byte_array, count,
                    [&](size_t i) { return to_java(env, ports[i].name); });
}

}  // namespace

KEEL_NATIVE(void, release, jint kind, jlong address) {
  enum HandleKind { kModel, kWorkspace, kThreadPool, kRunner, kGuard, kRecording };
  switch (kind) {
    case kModel: return keel_model_release(from_address<keel_model>(address));
    case kWorkspace: return keel_workspace_release(from_address<keel_workspace>(address));
    case kThreadPool: return keel_thread_pool_release(from_address<keel_thread_pool>(address));
    case kRunner: return keel_runner_release(from_address<keel_runner>(address));
    case kGuard: return keel_guard_release(from_address<keel_guard>(address));
    case kRecording: return keel_recording_release(from_address<keel_recording>(address));
  }
}

KEEL_NATIVE(jlong, openPath, jbyteArray path, jbyteArray cache_dir, jlong budget) {
  return boundary(env, [&] {
    return open_model(env, cache_dir, budget, keel_model_open, Text(env, path).c_str());
  });
}

KEEL_NATIVE(jlong, openDescriptor, jint descriptor, jlong offset, jlong length,
            jbyteArray cache_dir, jlong budget) {
  return boundary(env, [&] {
    return open_model(env, cache_dir, budget, keel_model_open_descriptor, descriptor, offset,
                      length);
  });
}

KEEL_NATIVE(jlong, openBuffer, jobject content, jbyteArray cache_dir, jlong budget) {
  return boundary(env, [&] {
    return open_model(env, cache_dir, budget, keel_model_open_buffer,
                      env->GetDirectBufferAddress(content), env->GetDirectBufferCapacity(content));
  });
}

KEEL_NATIVE(jobjectArray, signatures, jlong address) {
  return boundary(env, [&] {
    const auto* model = from_address<keel_model>(address);
    const size_t count = detail::query<keel_model_info>(keel_model_describe, model).signature_count;
    return make_array(env, classes().signature.type, count, [&](size_t i) {
      const auto info = detail::query<keel_signature_info>(keel_model_signature, model, i);
      return construct(env, classes().signature, to_java(env, info.key),
                       names_of(env, info.inputs, info.input_count),
                       names_of(env, info.outputs, info.output_count));
    });
  });
}

KEEL_NATIVE(jlong, createWorkspace) {
  return boundary(
      env, [] { return to_address(detail::receive<keel_workspace*>(keel_workspace_create)); });
}

KEEL_NATIVE(jlong, workspaceBytes, jlong workspace) {
  return static_cast<jlong>(keel_workspace_bytes(from_address<keel_workspace>(workspace)));
}

KEEL_NATIVE(void, trimWorkspace, jlong workspace) {
  keel_workspace_trim(from_address<keel_workspace>(workspace));
}

KEEL_NATIVE(jlong, createThreadPool, jint threads) {
  return boundary(env, [&] {
    return to_address(detail::receive<keel_thread_pool*>(keel_thread_pool_create, threads));
  });
}

}  // namespace keel::java
