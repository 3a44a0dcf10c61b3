// The functions of keel.Native for guards, and their calls of an accelerator written in Java.
#include <algorithm>
#include <memory>

#include "keel/fallback.h"
#include "src/bindings/java/jni/bridge.h"

namespace keel::java {
namespace {

// A keel_accelerator over a keel.AcceleratorCalls. It deletes itself in its last callback.
class JavaAccelerator {
 public:
  JavaAccelerator(JNIEnv* env, jobject calls) : calls_(env->NewGlobalRef(calls)) {}

  keel_accelerator callbacks() {
    return {.struct_size = sizeof(keel_accelerator),
            .compile = [](void* self) { return of(self).call("compile"); },
            .run =
                [](void* self, const keel_tensor* inputs, size_t input_count, keel_tensor* outputs,
                   size_t output_count) {
                  return of(self).run({inputs, input_count}, {outputs, output_count});
                },
            .reset = [](void* self) { return of(self).call("reset"); },
            .log = [](void* self) { return of(self).log_.c_str(); },
            .release =
                [](void* self) {
                  const std::unique_ptr<JavaAccelerator> owned(&of(self));
                  owned->call("close");
                  owned->leave_java();
                },
            .user_data = this};
  }

  void leave_java() {
    if (JNIEnv* env = attach()) env->DeleteGlobalRef(calls_);
    if (is_attached_) classes().machine->DetachCurrentThread();
  }

 private:
  static JavaAccelerator& of(void* self) { return *static_cast<JavaAccelerator*>(self); }

  // The thread stays attached between callbacks, so that Java sees one thread too. As a daemon it
  // cannot keep the program from ending. Null once that has happened.
  JNIEnv* attach() {
    JavaVM* machine = classes().machine;
    JNIEnv* env = nullptr;
    if (machine->GetEnv(reinterpret_cast<void**>(&env), JNI_VERSION_1_6) == JNI_OK) return env;
#ifdef __ANDROID__
    JNIEnv** result = &env;
#else
    auto** result = reinterpret_cast<void**>(&env);
#endif
    is_attached_ = machine->AttachCurrentThreadAsDaemon(result, nullptr) == JNI_OK;
    return is_attached_ ? env : nullptr;
  }

  // Lets no exception of either language reach Keel.
  template <typename Body>
  keel_status in_java(Body body) {
    constexpr jint kReferences = 16;
    JNIEnv* env = attach();
    if (env == nullptr) return KEEL_RUN_FAILED;
    keel_status status = KEEL_OUT_OF_MEMORY;
    if (env->PushLocalFrame(kReferences) == JNI_OK) {
      try {
        status = body(env);
      } catch (const Error& error) {
        status = error.status();
        log_ = error.what();
      } catch (const std::bad_alloc&) {
      } catch (const PendingException&) {
      }
      env->PopLocalFrame(nullptr);
    }
    env->ExceptionClear();
    return status;
  }

  template <typename... Arguments>
  keel_status call_method(JNIEnv* env, const char* name, const char* signature,
                          Arguments... arguments) {
    jmethodID method = checked(env, env->GetMethodID(env->GetObjectClass(calls_), name, signature));
    const jint status = checked(env, env->CallIntMethod(calls_, method, arguments...));
    if (status != KEEL_OK) {
      log_ = Text(env, Fields(env, calls_).get<jbyteArray>("log", "[B")).c_str();
    }
    return static_cast<keel_status>(status);
  }

  keel_status call(const char* name) {
    return in_java([&](JNIEnv* env) { return call_method(env, name, "()I"); });
  }

  keel_status run(std::span<const keel_tensor> inputs, std::span<keel_tensor> outputs) {
    return in_java([&](JNIEnv* env) {
      jobjectArray copies = make_array(env, classes().tensor, inputs.size(),
                                       [&](size_t i) { return to_java(env, inputs[i]); });
      const keel_status status = call_method(env, "run", "([Lkeel/Tensor;)I", copies);
      if (status != KEEL_OK) return status;
      outputs_ = {env, Fields(env, calls_).get<jobjectArray>("outputs", "[Lkeel/Tensor;")};
      if (outputs_.get().size() != outputs.size()) {
        throw Error(KEEL_RUN_FAILED, "the accelerator gave " +
                                         std::to_string(outputs_.get().size()) + " outputs, not " +
                                         std::to_string(outputs.size()));
      }
      std::ranges::copy(outputs_.get(), outputs.begin());
      return KEEL_OK;
    });
  }

  jobject calls_;
  bool is_attached_ = false;
  TensorArguments outputs_;
  std::string log_;
};

keel_guard* guard_at(jlong address) { return from_address<keel_guard>(address); }

}  // namespace

KEEL_NATIVE(jlong, createGuard, jlong model, jobject runner, jbyteArray state_dir,
            jbyteArray device, jbyteArray driver, jobject calls, jobjectArray sample,
            jdouble compile_timeout, jdouble run_timeout, jdouble tolerance, jint retries) {
  return boundary(env, [&] {
    const RunnerOptionsArgument runner_options(env, runner);
    const Text texts[] = {{env, state_dir}, {env, device}, {env, driver}};
    const TensorArguments inputs(env, sample);
    auto accelerator = std::make_unique<JavaAccelerator>(env, calls);
    const keel_accelerator callbacks = accelerator->callbacks();
    const auto options =
        detail::sized(keel_guard_options{.state_dir = texts[0].c_str(),
                                         .device = texts[1].c_str(),
                                         .driver = texts[2].c_str(),
                                         .accelerator = &callbacks,
                                         .runner = runner_options.get(),
                                         .sample_inputs = inputs.get().data(),
                                         .sample_input_count = inputs.get().size(),
                                         .compile_timeout_seconds = compile_timeout,
                                         .run_timeout_seconds = run_timeout,
                                         .tolerance = tolerance,
                                         .retries = static_cast<uint64_t>(retries)});
    keel_guard* guard = nullptr;
    const keel_status status = keel_guard_create(from_address<keel_model>(model), &options, &guard);
    if (status != KEEL_OK) accelerator->leave_java();
    check(status);
    std::ignore = accelerator.release();  // The guard owns it now.
    return to_address(guard);
  });
}

KEEL_NATIVE(jobjectArray, runGuard, jlong address, jobjectArray tensors, jdouble timeout,
            jobject cancelled) {
  return boundary(env, [&] {
    keel_guard* guard = guard_at(address);
    const TensorArguments inputs(env, tensors);
    const keel_run_options options = run_options(env, false, timeout, cancelled);
    check(keel_guard_run(guard, inputs.get().data(), inputs.get().size(), &options));
    return make_array(env, classes().tensor, keel_guard_output_count(guard), [&](size_t i) {
      return to_java(env, detail::receive<keel_tensor>(keel_guard_output, guard, i));
    });
  });
}

KEEL_NATIVE(void, resetGuard, jlong guard) {
  boundary(env, [&] { check(keel_guard_reset(guard_at(guard))); });
}

KEEL_NATIVE(jobject, describeGuard, jlong guard) {
  return boundary(env, [&] {
    const auto info = detail::query<keel_guard_info>(keel_guard_describe, guard_at(guard), 0.0);
    return construct(env, classes().guard_report, jint{info.verdict}, jint{info.failure},
                     jboolean{info.is_remembered}, jboolean{info.is_accelerated},
                     static_cast<jlong>(info.accelerator_nanoseconds),
                     static_cast<jlong>(info.cpu_nanoseconds), to_java(env, info.detail),
                     to_java(env, info.log));
  });
}

}  // namespace keel::java
