package org.tensorflow.lite.gpu;

/** A GPU that is there unless a test takes it away. */
public final class GpuDelegate {
  public static volatile boolean isMissing;

  public GpuDelegate() {
    if (isMissing) {
      throw new IllegalArgumentException("Failed to apply delegate");
    }
  }

  public void close() {}
}
