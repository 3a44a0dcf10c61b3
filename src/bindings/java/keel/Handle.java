package keel;

/** Owns a native object, and frees it once it is closed and no call is using it. */
final class Handle {
  // In the order that Native.release knows.
  enum Kind { MODEL, WORKSPACE, THREAD_POOL, RUNNER, GUARD, RECORDING }

  private final Kind kind;
  private final long address;
  // Java objects whose memory the native object borrows.
  private final Object[] borrowed;
  private int users = 1; // Being open counts as one.
  private boolean isClosed;

  Handle(Kind kind, long address, Object... borrowed) {
    this.kind = kind;
    this.address = address;
    this.borrowed = borrowed;
  }

  /** Each call must be followed by one of {@link #release}. */
  synchronized long acquire() {
    if (isClosed) {
      throw new IllegalStateException("this " + kind + " has been closed");
    }
    users++;
    return address;
  }

  void release() {
    synchronized (this) {
      if (--users > 0) {
        return;
      }
    }
    Native.release(kind.ordinal(), address);
  }

  void close() {
    synchronized (this) {
      if (isClosed) {
        return;
      }
      isClosed = true;
    }
    release();
  }

  // Android has no Cleaner before API 33.
  @Override
  @SuppressWarnings({"deprecation", "removal"})
  protected void finalize() {
    close();
  }
}
