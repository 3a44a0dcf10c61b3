#include "src/bindings/java/jni/bridge.h"

#include <algorithm>
#include <cstring>

namespace keel::java {
namespace {

constexpr char kByteBuffer[] = "Ljava/nio/ByteBuffer;";

Classes loaded_classes;

jclass find_class(JNIEnv* env, const char* name) {
  return static_cast<jclass>(env->NewGlobalRef(checked(env, env->FindClass(name))));
}

JavaClass find_class(JNIEnv* env, const char* name, const char* constructor) {
  jclass type = find_class(env, name);
  return {type, checked(env, env->GetMethodID(type, "<init>", constructor))};
}

}  // namespace

extern "C" JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM* machine, void* /*reserved*/) try {
  JNIEnv* env = nullptr;
  if (machine->GetEnv(reinterpret_cast<void**>(&env), JNI_VERSION_1_6) != JNI_OK) return JNI_ERR;
  loaded_classes = {.machine = machine,
                    .byte_array = find_class(env, "[B"),
                    .tensor = find_class(env, "keel/Tensor"),
                    .exception = find_class(env, "keel/KeelException", "(I[B)V"),
                    .tensor_info = find_class(env, "keel/TensorInfo", "([BII[I[F[I)V"),
                    .signature = find_class(env, "keel/Signature", "([B[[B[[B)V"),
                    .step = find_class(env, "keel/Step", "([B[BI[IJJ)V"),
                    .guard_report = find_class(env, "keel/GuardReport", "(IIZZJJ[B[B)V")};
  return JNI_VERSION_1_6;
} catch (const PendingException&) {
  return JNI_ERR;
}

const Classes& classes() { return loaded_classes; }

void check_java(JNIEnv* env) {
  if (env->ExceptionCheck() == JNI_TRUE) throw PendingException();
}

void throw_to_java(JNIEnv* env, keel_status status, std::string_view message) try {
  env->Throw(static_cast<jthrowable>(
      construct(env, classes().exception, jint{status}, to_java(env, message))));
} catch (const PendingException&) {
  // Java's own lack of memory takes its place.
}

Fields::Fields(JNIEnv* env, jobject object) : env_(env), object_(object) {
  if (object == nullptr) throw Error(KEEL_INVALID_ARGUMENT, "a tensor is null");
  type_ = env->GetObjectClass(object);
}

Text::Text(JNIEnv* env, jbyteArray bytes) {
  if (bytes == nullptr) return;
  const jsize size = env->GetArrayLength(bytes);
  text_.emplace(size, '\0');
  env->GetByteArrayRegion(bytes, 0, size, reinterpret_cast<jbyte*>(text_->data()));
}

jbyteArray to_java(JNIEnv* env, std::string_view text) {
  const auto size = static_cast<jsize>(text.size());
  jbyteArray bytes = checked(env, env->NewByteArray(size));
  env->SetByteArrayRegion(bytes, 0, size, reinterpret_cast<const jbyte*>(text.data()));
  return bytes;
}

jintArray to_java(JNIEnv* env, std::span<const int32_t> values) {
  const auto size = static_cast<jsize>(values.size());
  jintArray array = checked(env, env->NewIntArray(size));
  env->SetIntArrayRegion(array, 0, size, reinterpret_cast<const jint*>(values.data()));
  return array;
}

jintArray to_java(JNIEnv* env, std::span<const int64_t> shape) {
  if (std::ranges::any_of(shape, [](int64_t size) { return size > INT32_MAX; })) {
    throw Error(KEEL_UNSUPPORTED, "a tensor is too large for a Java array");
  }
  return to_java(env, std::vector<int32_t>(shape.begin(), shape.end()));
}

jobject to_java(JNIEnv* env, const keel_tensor& tensor) {
  const TensorView view(tensor);
  jobjectArray strings = nullptr;
  if (tensor.type == KEEL_STRING) {
    const std::span<const keel_string> values = view.values<keel_string>();
    strings = make_array(env, classes().byte_array, values.size(), [&](size_t i) {
      return to_java(env, std::string_view(values[i].data, values[i].size));
    });
  }
  jmethodID make =
      checked(env, env->GetStaticMethodID(classes().tensor, "make", "(I[I[[B)Lkeel/Tensor;"));
  jobject copy = checked(env, env->CallStaticObjectMethod(classes().tensor, make, jint{tensor.type},
                                                          to_java(env, view.shape()), strings));
  if (strings == nullptr) {
    void* storage = env->GetDirectBufferAddress(Fields(env, copy).get("storage", kByteBuffer));
    std::ranges::copy(view.bytes(), static_cast<std::byte*>(storage));
  }
  return copy;
}

std::vector<int64_t> to_shape(JNIEnv* env, jintArray sizes) {
  if (sizes == nullptr) throw Error(KEEL_INVALID_ARGUMENT, "the shape is null");
  std::vector<jint> values(env->GetArrayLength(sizes));
  env->GetIntArrayRegion(sizes, 0, static_cast<jsize>(values.size()), values.data());
  return {values.begin(), values.end()};
}

TensorArgument::TensorArgument(JNIEnv* env, jobject tensor) {
  const Fields fields(env, tensor);
  const auto sizes = fields.get<jintArray>("shape", "[I");
  shape_ = to_shape(env, sizes);
  env->DeleteLocalRef(sizes);
  tensor_ = {static_cast<keel_type>(fields.get_int("typeNumber")), shape_.size(), shape_.data()};
  if (tensor_.type != KEEL_STRING) {
    jobject storage = fields.get("storage", kByteBuffer);
    tensor_.data = env->GetDirectBufferAddress(storage);
    tensor_.bytes = fields.get_int("byteCount");
    env->DeleteLocalRef(storage);
    return;
  }
  const auto strings = fields.get<jobjectArray>("strings", "[[B");
  for (jsize i = 0, count = env->GetArrayLength(strings); i < count; ++i) {
    const auto bytes = static_cast<jbyteArray>(env->GetObjectArrayElement(strings, i));
    texts_.emplace_back(env, bytes);
    env->DeleteLocalRef(bytes);
  }
  env->DeleteLocalRef(strings);
  for (const Text& text : texts_) strings_.push_back(text.view());
  tensor_.data = strings_.data();
  tensor_.bytes = strings_.size() * sizeof(keel_string);
}

TensorArguments::TensorArguments(JNIEnv* env, jobjectArray tensors) {
  for (jsize i = 0, count = env->GetArrayLength(tensors); i < count; ++i) {
    jobject tensor = env->GetObjectArrayElement(tensors, i);
    tensors_.push_back(arguments_.emplace_back(env, tensor).get());
    env->DeleteLocalRef(tensor);
  }
}

RunnerOptionsArgument::RunnerOptionsArgument(JNIEnv* env, jobject options)
    : signature_(env, Fields(env, options).get<jbyteArray>("signature", "[B")),
      skip_padding_(env, Fields(env, options).get<jbyteArray>("skipPadding", "[B")) {
  const Fields fields(env, options);
  options_.signature = signature_.c_str();
  options_.skip_padding = skip_padding_.c_str();
  options_.threads = fields.get_int("threads");
  options_.precision = static_cast<keel_precision>(fields.get_int("precision"));
  options_.memory_limit = fields.get_long("memoryLimit");
  options_.workspace = from_address<keel_workspace>(fields.get_long("workspace"));
  options_.thread_pool = from_address<keel_thread_pool>(fields.get_long("threadPool"));
  options_.share_state_with = from_address<keel_runner>(fields.get_long("shareStateWith"));
}

keel_run_options run_options(JNIEnv* env, bool profile, double timeout, jobject cancelled) {
  keel_run_options options = KEEL_INIT(keel_run_options);
  options.profile = profile;
  options.timeout_seconds = timeout;
  if (cancelled != nullptr) {
    options.user_data = env->GetDirectBufferAddress(cancelled);
    options.should_cancel = [](void* flag) { return *static_cast<volatile uint8_t*>(flag) != 0; };
  }
  return options;
}

}  // namespace keel::java
