import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import keel.Guard;
import keel.GuardReport;
import keel.GuardReport.Failure;
import keel.Model;
import keel.Tensor;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;
import org.tensorflow.lite.gpu.GpuDelegate;

/** The accelerator of examples/android, over a stand-in for LiteRT. */
public class GpuExampleTest {
  @Rule public final TemporaryFolder folder = new TemporaryFolder();

  private GuardReport serve(boolean hasGpu) throws IOException {
    GpuDelegate.isMissing = !hasGpu;
    File file = new File(System.getProperty("models"), "doubler.tflite");
    ByteBuffer content = ByteBuffer.wrap(Files.readAllBytes(file.toPath()));
    Guard.Options options = new Guard.Options(folder.getRoot(), "device", "1");
    try (Model model = Model.open(content);
        Guard guard = new Guard(model, new LiteRtGpu(content), options)) {
      Tensor doubled = guard.run(Tensor.of(new float[] {1, 2}, 1, 2)).get(0);
      assertArrayEquals(new float[] {2, 4}, doubled.toFloatArray(), 0);
      return guard.report(600);
    }
  }

  @Test
  public void gpuThatIsThereAgrees() throws IOException {
    GuardReport report = serve(true);
    assertTrue(report.getDetail(),
        report.getFailure() == Failure.NONE || report.getFailure() == Failure.SLOWER);
  }

  @Test
  public void keelAnswersWithoutOne() throws IOException {
    assertEquals(Failure.COMPILE_ERROR, serve(false).getFailure());
  }
}
