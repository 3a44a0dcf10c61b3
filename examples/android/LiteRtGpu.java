import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import keel.Accelerator;
import keel.DataType;
import keel.Tensor;
import org.tensorflow.lite.Interpreter;
import org.tensorflow.lite.gpu.GpuDelegate;

/** LiteRT's GPU delegate, for a guard to try. The guard calls it on one thread, as it requires. */
public final class LiteRtGpu implements Accelerator {
  private final ByteBuffer model;
  private GpuDelegate delegate;
  private Interpreter interpreter;

  public LiteRtGpu(ByteBuffer model) {
    this.model = model;
  }

  @Override
  public void compile() {
    delegate = new GpuDelegate();
    Interpreter.Options options = new Interpreter.Options();
    options.addDelegate(delegate);
    interpreter = new Interpreter(model, options);
  }

  @Override
  public List<Tensor> run(List<Tensor> inputs) {
    Object[] inputBuffers = new Object[inputs.size()];
    for (int i = 0; i < inputBuffers.length; i++) {
      inputBuffers[i] = inputs.get(i).getBuffer();
    }
    List<Tensor> outputs = new ArrayList<>();
    Map<Integer, Object> outputBuffers = new HashMap<>();
    for (int i = 0; i < interpreter.getOutputTensorCount(); i++) {
      DataType type = DataType.valueOf(interpreter.getOutputTensor(i).dataType().name());
      outputs.add(Tensor.allocate(type, interpreter.getOutputTensor(i).shape()));
      outputBuffers.put(i, outputs.get(i).getBuffer());
    }
    interpreter.runForMultipleInputsOutputs(inputBuffers, outputBuffers);
    return outputs;
  }

  @Override
  public void close() {
    if (interpreter != null) {
      interpreter.close();
    }
    if (delegate != null) {
      delegate.close();
    }
  }
}
