package keel;

import java.io.Closeable;
import java.util.ArrayList;
import java.util.List;

/** A runner's options as native code reads them. It keeps what they name alive until closed. */
final class NativeRunnerOptions implements Closeable {
  private final List<Handle> acquired = new ArrayList<>();

  byte[] signature;
  byte[] skipPadding;
  int threads;
  int precision;
  long memoryLimit;
  long workspace;
  long threadPool;
  long shareStateWith;

  long acquire(Handle handle) {
    if (handle == null) {
      return 0;
    }
    long address = handle.acquire();
    acquired.add(handle);
    return address;
  }

  @Override
  public void close() {
    for (Handle handle : acquired) {
      handle.release();
    }
  }
}
