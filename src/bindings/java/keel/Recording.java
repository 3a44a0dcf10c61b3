package keel;

import java.io.Closeable;
import java.io.File;

/**
 * Gathers the profiles of many runs of one signature, and saves them with a description of the
 * device. On any machine, {@code keel report} turns that file into a report, without the model.
 */
public final class Recording implements Closeable {
  /** Words for the report's title. */
  public static final class Options {
    private byte[] modelName;
    private byte[] deviceName;
    private byte[] settings;

    public Options setModelName(String name) {
      modelName = Native.encode(name);
      return this;
    }

    /** Such as Android's Build.MODEL. Keel adds the CPU and the operating system. */
    public Options setDeviceName(String name) {
      deviceName = Native.encode(name);
      return this;
    }

    /** Whatever else tells this recording from others. */
    public Options setSettings(String text) {
      settings = Native.encode(text);
      return this;
    }
  }

  private final Handle handle;

  public Recording(Model model) {
    this(model, new Options());
  }

  /** It takes runs of this model alone, and keeps the model alive. */
  public Recording(Model model, Options options) {
    long address = model.handle.acquire();
    try {
      long recording =
          Native.createRecording(address, options.modelName, options.deviceName, options.settings);
      handle = new Handle(Handle.Kind.RECORDING, recording, model.handle);
    } finally {
      model.handle.release();
    }
  }

  /** Adds the runner's latest run, which must have had {@link RunOptions#setProfile}. */
  public synchronized void add(Runner runner) {
    long recording = handle.acquire();
    try {
      runner.addTo(recording);
    } finally {
      handle.release();
    }
  }

  /** How many runs have been added. */
  public synchronized long getRunCount() {
    long recording = handle.acquire();
    try {
      return Native.recordedRuns(recording);
    } finally {
      handle.release();
    }
  }

  /** The profile, to upload for example. It fails if no run has been added. */
  public synchronized String toJson() {
    long recording = handle.acquire();
    try {
      return Native.decode(Native.recordingJson(recording));
    } finally {
      handle.release();
    }
  }

  /** Writes the same to a file, which has its old content or all of the new whatever happens. */
  public synchronized void save(File file) {
    long recording = handle.acquire();
    try {
      Native.saveRecording(recording, Native.encode(file.getPath()));
    } finally {
      handle.release();
    }
  }

  @Override
  public void close() {
    handle.close();
  }
}
