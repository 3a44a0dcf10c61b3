// What the functions of keel.Native share: Java's classes, values and exceptions.
#pragma once

#include <jni.h>

#include <cstdint>
#include <new>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "keel/keel.hpp"

// The head of the function for the method `name` of keel.Native.
#define KEEL_NATIVE(Result, name, ...)                         \
  extern "C" JNIEXPORT Result JNICALL Java_keel_Native_##name( \
      [[maybe_unused]] JNIEnv* env, jclass /*native*/ __VA_OPT__(, ) __VA_ARGS__)

namespace keel::java {

// Unwinds to the function's boundary while a Java exception is pending.
struct PendingException {};

// Most of JNI must not be called while an exception is pending.
void check_java(JNIEnv* env);

template <typename T>
T checked(JNIEnv* env, T result) {
  check_java(env);
  return result;
}

void throw_to_java(JNIEnv* env, keel_status status, std::string_view message);

// Runs `body`, and turns its failure into a pending Java exception.
template <typename Body>
auto boundary(JNIEnv* env, Body body) -> decltype(body()) {
  try {
    return body();
  } catch (const Error& error) {
    throw_to_java(env, error.status(), error.what());
  } catch (const std::bad_alloc&) {
    throw_to_java(env, KEEL_OUT_OF_MEMORY, "there is not enough memory");
  } catch (const PendingException&) {
  }
  return decltype(body())();
}

template <typename T>
T* from_address(jlong address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}
inline jlong to_address(const void* pointer) { return reinterpret_cast<jlong>(pointer); }

// Looked up when the library is loaded, since Keel's own threads cannot find an app's classes.
struct JavaClass {
  jclass type;
  jmethodID constructor;
};
struct Classes {
  JavaVM* machine;
  jclass byte_array;
  jclass tensor;
  JavaClass exception, tensor_info, signature, step, guard_report;
};
const Classes& classes();

template <typename... Arguments>
jobject construct(JNIEnv* env, const JavaClass& java_class, Arguments... arguments) {
  return checked(env, env->NewObject(java_class.type, java_class.constructor, arguments...));
}

// An array whose elements `make(index)` gives. Its local references end with each call.
template <typename Make>
jobjectArray make_array(JNIEnv* env, jclass type, size_t count, Make make) {
  constexpr jint kReferences = 16;
  jobjectArray array = checked(env, env->NewObjectArray(static_cast<jsize>(count), type, nullptr));
  for (size_t i = 0; i < count; ++i) {
    checked(env, env->PushLocalFrame(kReferences));
    struct Frame {
      JNIEnv* env;
      ~Frame() { env->PopLocalFrame(nullptr); }
    } const frame{env};
    env->SetObjectArrayElement(array, static_cast<jsize>(i), make(i));
    check_java(env);
  }
  return array;
}

// Reads the fields of an object by name.
class Fields {
 public:
  Fields(JNIEnv* env, jobject object);
  ~Fields() { env_->DeleteLocalRef(type_); }
  Fields(const Fields&) = delete;
  Fields& operator=(const Fields&) = delete;

  jint get_int(const char* name) const { return env_->GetIntField(object_, id(name, "I")); }
  jlong get_long(const char* name) const { return env_->GetLongField(object_, id(name, "J")); }
  template <typename Reference = jobject>
  Reference get(const char* name, const char* signature) const {
    return static_cast<Reference>(env_->GetObjectField(object_, id(name, signature)));
  }

 private:
  jfieldID id(const char* name, const char* signature) const {
    return checked(env_, env_->GetFieldID(type_, name, signature));
  }

  JNIEnv* env_;
  jobject object_;
  jclass type_;
};

// The bytes of a Java array, which may be null.
class Text {
 public:
  Text(JNIEnv* env, jbyteArray bytes);

  const char* c_str() const { return text_ ? text_->c_str() : nullptr; }
  keel_string view() const { return {c_str(), text_ ? text_->size() : 0}; }

 private:
  std::optional<std::string> text_;
};

jbyteArray to_java(JNIEnv* env, std::string_view text);
jintArray to_java(JNIEnv* env, std::span<const int32_t> values);
jintArray to_java(JNIEnv* env, std::span<const int64_t> shape);
jobject to_java(JNIEnv* env, const keel_tensor& tensor);  // A copy.
std::vector<int64_t> to_shape(JNIEnv* env, jintArray sizes);

// A keel_tensor over a keel.Tensor, which the caller keeps alive.
class TensorArgument {
 public:
  TensorArgument(JNIEnv* env, jobject tensor);
  TensorArgument(TensorArgument&&) = default;

  const keel_tensor& get() const { return tensor_; }

 private:
  std::vector<int64_t> shape_;
  std::vector<Text> texts_;
  std::vector<keel_string> strings_;
  keel_tensor tensor_{};
};

class TensorArguments {
 public:
  TensorArguments() = default;
  TensorArguments(JNIEnv* env, jobjectArray tensors);

  std::span<const keel_tensor> get() const { return tensors_; }

 private:
  std::vector<TensorArgument> arguments_;
  std::vector<keel_tensor> tensors_;
};

// A keel_runner_options over a keel.NativeRunnerOptions.
class RunnerOptionsArgument {
 public:
  RunnerOptionsArgument(JNIEnv* env, jobject options);
  RunnerOptionsArgument(const RunnerOptionsArgument&) = delete;
  RunnerOptionsArgument& operator=(const RunnerOptionsArgument&) = delete;

  const keel_runner_options* get() const { return &options_; }

 private:
  Text signature_;
  Text skip_padding_;
  keel_runner_options options_ = KEEL_INIT(keel_runner_options);
};

// `cancelled` is null, or a direct buffer whose one byte stops the run unless it is 0.
keel_run_options run_options(JNIEnv* env, bool profile, double timeout, jobject cancelled);

}  // namespace keel::java
