package org.tensorflow.lite;

import java.nio.ByteBuffer;
import java.util.Map;
import org.tensorflow.lite.gpu.GpuDelegate;

/** The part of LiteRT's class that the example uses, run by Keel. */
public final class Interpreter {
  /** Delegates have no effect. */
  public static final class Options {
    public Options addDelegate(GpuDelegate delegate) {
      return this;
    }
  }

  private final keel.litert.Interpreter inner;

  public Interpreter(ByteBuffer model, Options options) {
    inner = new keel.litert.Interpreter(model);
  }

  public int getOutputTensorCount() {
    return inner.getOutputTensorCount();
  }

  public keel.litert.Tensor getOutputTensor(int index) {
    return inner.getOutputTensor(index);
  }

  public void runForMultipleInputsOutputs(Object[] inputs, Map<Integer, Object> outputs) {
    inner.runForMultipleInputsOutputs(inputs, outputs);
  }

  public void close() {
    inner.close();
  }
}
