package keel;

import java.io.Closeable;
import java.io.File;
import java.util.Arrays;
import java.util.List;

/**
 * Answers requests on the CPU, and meanwhile tries an accelerator in the background. It switches
 * once that agrees with the CPU and is faster, and back if it ever fails. A journal remembers the
 * verdict, even if the attempt killed the process. Calls take turns.
 */
public final class Guard implements Closeable {
  private static final long POLL_MILLISECONDS = 10;

  /** How an accelerator is tried. */
  public static final class Options {
    private final File stateDir;
    private final String device;
    private final String driver;
    private Runner.Options runner = new Runner.Options();
    private Tensor[] sample = {};
    private double compileTimeoutSeconds;
    private double runTimeoutSeconds;
    private double tolerance;
    private int retries;

    /** The journal goes into the folder. A verdict holds for one device and driver version. */
    public Options(File stateDir, String device, String driver) {
      this.stateDir = stateDir;
      this.device = device;
      this.driver = driver;
    }

    /** The options for the CPU. */
    public Options setRunner(Runner.Options options) {
      runner = options;
      return this;
    }

    /** The inputs on which the two are compared. By default they are the first request's. */
    public Options setSample(Tensor... inputs) {
      sample = inputs.clone();
      return this;
    }

    /** 0 is for 60 seconds. */
    public Options setCompileTimeoutSeconds(double seconds) {
      compileTimeoutSeconds = seconds;
      return this;
    }

    /** 0 is for 10 seconds. */
    public Options setRunTimeoutSeconds(double seconds) {
      runTimeoutSeconds = seconds;
      return this;
    }

    /** The relative error that counts as agreement; 0 is for 0.01. */
    public Options setTolerance(double tolerance) {
      this.tolerance = tolerance;
      return this;
    }

    /** How many later launches try again after a crash, a timeout or a failed run. */
    public Options setRetries(int retries) {
      if (retries < 0) {
        throw new IllegalArgumentException("the number of retries is negative");
      }
      this.retries = retries;
      return this;
    }
  }

  private final Handle handle;

  /** Returns without waiting for the accelerator. */
  public Guard(Model model, Accelerator accelerator, Options options) {
    try (NativeRunnerOptions runner = new NativeRunnerOptions()) {
      options.runner.copyTo(runner);
      long guard = Native.createGuard(runner.acquire(model.handle), runner,
          Native.encode(options.stateDir.getPath()), Native.encode(options.device),
          Native.encode(options.driver), new AcceleratorCalls(accelerator, model.handle),
          options.sample, options.compileTimeoutSeconds, options.runTimeoutSeconds,
          options.tolerance, options.retries);
      handle = new Handle(Handle.Kind.GUARD, guard, model.handle);
    }
  }

  /** Serves one request, and returns a copy of every output. It fails only if the CPU does. */
  public List<Tensor> run(Tensor... inputs) {
    return run(RunOptions.DEFAULT, inputs);
  }

  /** The same, with a timeout or a cancellation for the CPU. */
  public synchronized List<Tensor> run(RunOptions options, Tensor... inputs) {
    long guard = handle.acquire();
    try {
      return Arrays.asList(
          Native.runGuard(guard, inputs.clone(), options.timeoutSeconds, options.cancelled));
    } finally {
      handle.release();
    }
  }

  /** Begins a new sequence. A stateful model moves to the accelerator only at the start of one. */
  public synchronized void reset() {
    long guard = handle.acquire();
    try {
      Native.resetGuard(guard);
    } finally {
      handle.release();
    }
  }

  /**
   * Waits for a verdict for up to so many seconds, which may be 0, and says how things stand.
   * Requests go on meanwhile. An interrupt ends the wait, and stays set.
   */
  public synchronized GuardReport report(double waitSeconds) {
    if (!(waitSeconds >= 0)) {
      throw new IllegalArgumentException(
          "the wait is " + waitSeconds + "; it must not be negative");
    }
    long start = System.nanoTime();
    GuardReport report = describe();
    while (report.getVerdict() == GuardReport.Verdict.PENDING
        && System.nanoTime() - start < waitSeconds * 1e9) {
      try {
        wait(POLL_MILLISECONDS);
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        break;
      }
      report = describe();
    }
    return report;
  }

  private GuardReport describe() {
    long guard = handle.acquire();
    try {
      return Native.describeGuard(guard);
    } finally {
      handle.release();
    }
  }

  /** Withdraws an unfinished attempt, which the next launch makes again. */
  @Override
  public void close() {
    handle.close();
  }
}
