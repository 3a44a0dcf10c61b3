package keel;

import java.io.Closeable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/** Runs one signature of a model. It holds inputs, outputs and state. Calls take turns. */
public final class Runner implements Closeable {
  /** What float32 products may trade for speed, in the order of keel.h. */
  public enum Precision { FULL, BFLOAT16, DYNAMIC_INT8, FLOAT16, TUNED }

  /** How a runner is made. */
  public static final class Options {
    private String signature;
    private String skipPadding;
    private int threads;
    private Precision precision = Precision.FULL;
    private long memoryLimit;
    private Handle workspace;
    private Handle threadPool;
    private Handle shareStateWith;

    /** By default the runner has the model's first subgraph. */
    public Options setSignature(String key) {
      signature = key;
      return this;
    }

    /** 0 is for the big cores, up to four. */
    public Options setThreads(int threads) {
      this.threads = threads;
      return this;
    }

    public Options setPrecision(Precision precision) {
      this.precision = precision;
      return this;
    }

    /**
     * Says that results are not needed at the positions that this input masks. Where the model
     * allows it, they are not computed, and are zeros.
     */
    public Options setSkipPadding(String maskInput) {
      skipPadding = maskInput;
      return this;
    }

    /** The same, by the input's index. */
    public Options setSkipPadding(int maskInput) {
      return setSkipPadding(Integer.toString(maskInput));
    }

    /** The most bytes that intermediate tensors and outputs may take; 0 for no limit. */
    public Options setMemoryLimit(long bytes) {
      if (bytes < 0) {
        throw new IllegalArgumentException("the memory limit is negative");
      }
      memoryLimit = bytes;
      return this;
    }

    public Options setWorkspace(Workspace workspace) {
      this.workspace = workspace.handle;
      return this;
    }

    public Options setThreadPool(ThreadPool pool) {
      threadPool = pool.handle;
      return this;
    }

    /**
     * A runner of the same model, usually of another signature, whose variables this one shares.
     */
    public Options setShareStateWith(Runner runner) {
      shareStateWith = runner.handle;
      return this;
    }

    void copyTo(NativeRunnerOptions out) {
      out.signature = Native.encode(signature);
      out.skipPadding = Native.encode(skipPadding);
      out.threads = threads;
      out.precision = precision.ordinal();
      out.memoryLimit = memoryLimit;
      out.workspace = out.acquire(workspace);
      out.threadPool = out.acquire(threadPool);
      out.shareStateWith = out.acquire(shareStateWith);
    }
  }

  private final Handle handle;
  private final List<TensorInfo> inputs;
  private final List<TensorInfo> outputs;
  private final int threads;
  private final Precision precision;
  // Native code uses the memory of these.
  private final Tensor[] boundInputs;
  private final Tensor[] boundOutputs;

  public Runner(Model model) {
    this(model, new Options());
  }

  /** Fails with a list of the operators, if the signature needs any that Keel lacks. */
  public Runner(Model model, Options options) {
    long runner;
    try (NativeRunnerOptions given = new NativeRunnerOptions()) {
      options.copyTo(given);
      runner = Native.createRunner(given.acquire(model.handle), given);
    }
    inputs = Collections.unmodifiableList(Arrays.asList(Native.ports(runner, false)));
    outputs = Collections.unmodifiableList(Arrays.asList(Native.ports(runner, true)));
    threads = Native.threads(runner);
    precision = Precision.values()[Native.precision(runner)];
    boundInputs = new Tensor[inputs.size()];
    boundOutputs = new Tensor[outputs.size()];
    handle = new Handle(Handle.Kind.RUNNER, runner, model.handle, boundInputs, boundOutputs);
  }

  public List<TensorInfo> getInputs() {
    return inputs;
  }

  public List<TensorInfo> getOutputs() {
    return outputs;
  }

  public int getThreads() {
    return threads;
  }

  /** The precision in effect. It is FULL where the CPU cannot gain from the one asked for. */
  public Precision getPrecision() {
    return precision;
  }

  /** The index of the input with this name, in the signature or of its own. */
  public int findInput(String name) {
    return findPort(false, name);
  }

  public int findOutput(String name) {
    return findPort(true, name);
  }

  /** Sets every input, runs, and returns a copy of every output. */
  public synchronized List<Tensor> run(Tensor... tensors) {
    if (tensors.length != inputs.size()) {
      throw new IllegalArgumentException(
          "the model takes " + inputs.size() + " inputs, not " + tensors.length);
    }
    for (int i = 0; i < tensors.length; i++) {
      setInput(i, tensors[i]);
    }
    invoke();
    List<Tensor> results = new ArrayList<>();
    for (int i = 0; i < outputs.size(); i++) {
      results.add(getOutput(i));
    }
    return results;
  }

  /** Runs on the inputs as they stand, and copies nothing out. */
  public void invoke() {
    invoke(RunOptions.DEFAULT);
  }

  /** The same, with options. */
  public synchronized void invoke(RunOptions options) {
    long runner = handle.acquire();
    try {
      Native.run(runner, options.profile, options.timeoutSeconds, options.cancelled);
    } finally {
      handle.release();
    }
  }

  /** Copies an input, which takes on the tensor's shape. It stays set for later runs. */
  public synchronized void setInput(int index, Tensor tensor) {
    long runner = handle.acquire();
    try {
      Native.setInput(runner, checked(index, false), tensor);
    } finally {
      handle.release();
    }
  }

  /** Gives an input a new shape, for {@link #prepare} and binding. It must then be set again. */
  public synchronized void resizeInput(int index, int... shape) {
    long runner = handle.acquire();
    try {
      Native.resizeInput(runner, checked(index, false), shape);
    } finally {
      handle.release();
    }
  }

  /** A copy of an input as it stands, or null if it is not set. */
  public Tensor getInput(int index) {
    return copy(false, index);
  }

  /** A copy of an output of the latest run. It is null after {@link #prepare} alone. */
  public Tensor getOutput(int index) {
    return copy(true, index);
  }

  public int[] getInputShape(int index) {
    return shape(false, index);
  }

  /** After a run or {@link #prepare}. Until a run, a shape that depends on data is the file's. */
  public int[] getOutputShape(int index) {
    return shape(true, index);
  }

  /** Makes later runs read this tensor in place. It needs the input's shape. Null ends that. */
  public synchronized void bindInput(int index, Tensor tensor) {
    if (tensor != null && !Arrays.equals(tensor.getShape(), getInputShape(index))) {
      throw new IllegalArgumentException("the input has the shape "
          + Arrays.toString(getInputShape(index)) + ", unlike " + tensor + "; call resizeInput");
    }
    bind(false, index, tensor);
  }

  /** Makes later runs write this tensor in place. Null ends that. */
  public void bindOutput(int index, Tensor tensor) {
    if (tensor != null && tensor.storage().isReadOnly()) {
      throw new IllegalArgumentException("an output cannot be bound to a read-only buffer");
    }
    bind(true, index, tensor);
  }

  /** Plans for the current input shapes and packs weights, as the first run otherwise does. */
  public synchronized void prepare() {
    long runner = handle.acquire();
    try {
      Native.prepare(runner);
    } finally {
      handle.release();
    }
  }

  /** Returns variables, recurrent state, tables and random streams to how they began. */
  public synchronized void reset() {
    long runner = handle.acquire();
    try {
      Native.reset(runner);
    } finally {
      handle.release();
    }
  }

  /** The steps of the latest run, which must have had {@link RunOptions#setProfile}. */
  public synchronized List<Step> getProfile() {
    long runner = handle.acquire();
    try {
      return Arrays.asList(Native.profile(runner));
    } finally {
      handle.release();
    }
  }

  @Override
  public void close() {
    handle.close();
  }

  synchronized void addTo(long recording) {
    long runner = handle.acquire();
    try {
      Native.addToRecording(recording, runner);
    } finally {
      handle.release();
    }
  }

  private int checked(int index, boolean isOutput) {
    int count = (isOutput ? outputs : inputs).size();
    if (index < 0 || index >= count) {
      throw new IllegalArgumentException(
          "there is no " + (isOutput ? "output " : "input ") + index + ": the model has " + count);
    }
    return index;
  }

  private synchronized int findPort(boolean isOutput, String name) {
    long runner = handle.acquire();
    try {
      return Native.findPort(runner, isOutput, Native.encode(name));
    } finally {
      handle.release();
    }
  }

  private synchronized Tensor copy(boolean isOutput, int index) {
    long runner = handle.acquire();
    try {
      return Native.copy(runner, isOutput, checked(index, isOutput));
    } finally {
      handle.release();
    }
  }

  private synchronized int[] shape(boolean isOutput, int index) {
    long runner = handle.acquire();
    try {
      return Native.shape(runner, isOutput, checked(index, isOutput));
    } finally {
      handle.release();
    }
  }

  private synchronized void bind(boolean isOutput, int index, Tensor tensor) {
    TensorInfo port = (isOutput ? outputs : inputs).get(checked(index, isOutput));
    if (tensor != null && tensor.getType() != port.getType()) {
      throw new IllegalArgumentException(
          "'" + port.getName() + "' holds " + port.getType() + ", not " + tensor.getType());
    }
    long runner = handle.acquire();
    try {
      Native.bind(runner, isOutput, index, tensor == null ? null : tensor.storage());
      (isOutput ? boundOutputs : boundInputs)[index] = tensor;
    } finally {
      handle.release();
    }
  }
}
