package keel;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;

/** The functions of libkeel_jni. Text crosses as UTF-8, which JNI's own strings are not. */
final class Native {
  static {
    NativeLibrary.load();
  }

  private Native() {}

  static byte[] encode(String text) {
    if (text != null && text.indexOf('\0') >= 0) {
      throw new IllegalArgumentException("a name or path has a null character");
    }
    return text == null ? null : text.getBytes(StandardCharsets.UTF_8);
  }

  static String decode(byte[] text) {
    return new String(text, StandardCharsets.UTF_8);
  }

  static native void release(int kind, long address);

  static native long openPath(byte[] path, byte[] cacheDir, long cacheBudget);

  static native long openDescriptor(
      int descriptor, long offset, long length, byte[] cacheDir, long cacheBudget);

  static native long openBuffer(ByteBuffer content, byte[] cacheDir, long cacheBudget);

  static native Signature[] signatures(long model);

  static native long createWorkspace();

  static native long workspaceBytes(long workspace);

  static native void trimWorkspace(long workspace);

  static native long createThreadPool(int threads);

  static native long createRunner(long model, NativeRunnerOptions options);

  static native int threads(long runner);

  static native int precision(long runner);

  static native TensorInfo[] ports(long runner, boolean outputs);

  static native int findPort(long runner, boolean isOutput, byte[] name);

  static native int[] shape(long runner, boolean isOutput, int index);

  static native Tensor copy(long runner, boolean isOutput, int index);

  static native void resizeInput(long runner, int index, int[] shape);

  static native void setInput(long runner, int index, Tensor tensor);

  static native void bind(long runner, boolean isOutput, int index, ByteBuffer storage);

  static native void prepare(long runner);

  static native void run(long runner, boolean profile, double timeout, ByteBuffer cancelled);

  static native void reset(long runner);

  static native Step[] profile(long runner);

  static native long createRecording(
      long model, byte[] modelName, byte[] deviceName, byte[] settings);

  static native void addToRecording(long recording, long runner);

  static native long recordedRuns(long recording);

  static native byte[] recordingJson(long recording);

  static native void saveRecording(long recording, byte[] path);

  static native long createGuard(long model, NativeRunnerOptions runner, byte[] stateDir,
      byte[] device, byte[] driver, AcceleratorCalls accelerator, Tensor[] sample,
      double compileTimeout, double runTimeout, double tolerance, int retries);

  static native Tensor[] runGuard(
      long guard, Tensor[] inputs, double timeout, ByteBuffer cancelled);

  static native void resetGuard(long guard);

  static native GuardReport describeGuard(long guard);
}
