import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.File;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import keel.Cancellation;
import keel.DataType;
import keel.KeelException;
import keel.KeelException.Status;
import keel.Model;
import keel.Recording;
import keel.RunOptions;
import keel.Runner;
import keel.Tensor;
import keel.ThreadPool;
import keel.Workspace;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;

/** Models, runners and what they share. */
public class RunnerTest {
  private static final Tensor ROW = Tensor.of(new float[] {1, 2}, 1, 2);
  private static final float[] DOUBLED = {2, 4};

  @Rule public final TemporaryFolder folder = new TemporaryFolder();

  @Test
  public void paddedRowsAreZerosWithTheOption() {
    int[] mask = new int[40];
    Arrays.fill(mask, 0, 3, 1);
    Runner.Options options = new Runner.Options().setSkipPadding("mask");
    try (Model model = Models.open("tagger"); Runner whole = new Runner(model);
        Runner skipping = new Runner(model, options)) {
      Tensor[] inputs = {Tensor.of(new int[40], 1, 40), Tensor.of(mask, 1, 40)};
      float[] expected = whole.run(inputs).get(0).toFloatArray();
      Arrays.fill(expected, 3 * 5, expected.length, 0);
      assertArrayEquals(expected, skipping.run(inputs).get(0).toFloatArray(), 1e-4f);
    }
  }

  @Test
  public void anInputTakesOnTheShapeOfItsTensor() {
    try (Model model = Models.open("doubler"); Runner runner = new Runner(model)) {
      runner.prepare();
      assertNull(runner.getOutput(0));
      Tensor output = runner.run(Tensor.of(new float[] {1, 2, 3, 4}, 2, 2)).get(0);
      assertArrayEquals(new int[] {2, 2}, output.getShape());
      assertArrayEquals(new float[] {2, 4, 6, 8}, output.toFloatArray(), 0);
      assertArrayEquals(new int[] {-1, 2}, runner.getInputs().get(0).getShapeSignature());
    }
  }

  @Test
  public void boundTensorsAreReadAndWrittenInPlace() {
    Tensor input = Tensor.allocate(DataType.FLOAT32, 1, 2);
    Tensor output = Tensor.wrap(ByteBuffer.allocateDirect(8), DataType.FLOAT32, 1, 2);
    try (Model model = Models.open("doubler"); Runner runner = new Runner(model)) {
      runner.bindInput(0, input);
      runner.bindOutput(0, output);
      input.getBuffer().putFloat(1).putFloat(2);
      runner.invoke();
      assertArrayEquals(DOUBLED, output.toFloatArray(), 0);
      Tensor integers = Tensor.allocate(DataType.INT32, 1, 2);
      assertThrows(IllegalArgumentException.class, () -> runner.bindInput(0, integers));
    }
  }

  @Test
  public void borrowedBuffersSurviveTheCollector() throws Exception {
    byte[] content = Files.readAllBytes(Models.file("lookup").toPath());
    Runner runner = new Runner(Model.open(ByteBuffer.wrap(content)));
    runner.bindInput(0, Tensor.of(new int[] {70000}, 1));
    runner.bindOutput(0, Tensor.allocate(DataType.FLOAT32, 1 << 20));
    Models.collectGarbage();
    runner.invoke();
    assertArrayEquals(new float[] {70000}, runner.getOutput(0).toFloatArray(), 0);
  }

  @Test
  public void anythingMayBeClosedFirstAndTwice() {
    Model model = Models.open("doubler");
    Workspace workspace = new Workspace();
    ThreadPool pool = new ThreadPool(2);
    Runner.Options options = new Runner.Options().setWorkspace(workspace).setThreadPool(pool);
    Runner runner = new Runner(model, options);
    assertEquals(2, runner.getThreads());
    workspace.close();
    pool.close();
    assertThrows(IllegalStateException.class, () -> new Runner(model, options));
    model.close();
    model.close();
    List<Tensor> outputs = runner.run(ROW);
    runner.close();
    assertArrayEquals(DOUBLED, outputs.get(0).toFloatArray(), 0);
    assertThrows(IllegalStateException.class, () -> runner.run(ROW));
    assertThrows(IllegalStateException.class, () -> new Runner(model));
    assertThrows(IllegalStateException.class, workspace::getBytes);
  }

  @Test
  public void runsCanBeCancelledEvenAfterClosing() throws Exception {
    Runner runner = new Runner(Models.open("endless_while"));
    runner.setInput(0, Tensor.of(new float[] {1}, 1));
    RunOptions brief = new RunOptions().setTimeoutSeconds(0.01);
    assertEquals(Status.DEADLINE_EXCEEDED, statusOf(() -> runner.invoke(brief)));

    Cancellation cancellation = new Cancellation();
    CompletableFuture<Throwable> ended =
        CompletableFuture
            .runAsync(() -> runner.invoke(new RunOptions().setCancellation(cancellation)))
            .handle((result, error) -> error.getCause());
    Thread.sleep(50);
    runner.close();
    cancellation.setCancelled(true);
    // On a busy machine the run may not have begun.
    assertTrue(ended.get() instanceof IllegalStateException
        || ((KeelException) ended.get()).getStatus() == Status.CANCELLED);
  }

  @Test
  public void signaturesCanShareState() {
    try (Model model = Models.open("counter");
        Runner add = new Runner(model, new Runner.Options().setSignature("add"));
        Runner read =
            new Runner(model, new Runner.Options().setSignature("read").setShareStateWith(add))) {
      assertEquals("step \uD83D\uDC63", model.getSignatures().get(0).getInputNames().get(0));
      assertEquals(0, add.findInput("step \uD83D\uDC63"));
      add.run(ROW);
      add.run(ROW);
      assertArrayEquals(DOUBLED, read.run(ROW).get(0).toFloatArray(), 0);
    }
  }

  @Test
  public void stringsKeepEveryCharacter() {
    String[] words = {"", "a\0b", "\uD83D\uDC63"};
    try (Model model = Models.open("strings"); Runner runner = new Runner(model)) {
      assertArrayEquals(words, runner.run(Tensor.of(words, 3)).get(0).toStringArray());
    }
  }

  @Test
  public void profilesNameTheOperators() {
    try (Model model = Models.open("doubler"); Runner runner = new Runner(model)) {
      runner.setInput(0, ROW);
      runner.invoke(new RunOptions().setProfile(true));
      assertArrayEquals(new int[] {0}, runner.getProfile().get(0).getOperators());
    }
  }

  @Test
  public void recordingsGatherRunsAndOutliveTheirModel() throws Exception {
    Recording recording;
    try (Model model = Models.open("doubler"); Runner runner = new Runner(model)) {
      recording = new Recording(model, new Recording.Options().setDeviceName("Phone \"7\""));
      assertEquals(Status.INVALID_ARGUMENT, statusOf(recording::toJson));
      assertEquals(Status.INVALID_ARGUMENT, statusOf(() -> recording.add(runner)));
      runner.setInput(0, ROW);
      for (int i = 0; i < 3; i++) {
        runner.invoke(new RunOptions().setProfile(true));
        recording.add(runner);
      }
    }
    assertEquals(3, recording.getRunCount());
    File file = new File(folder.getRoot(), "profile.json");
    recording.save(file);
    String json = new String(Files.readAllBytes(file.toPath()), "US-ASCII");
    assertEquals(recording.toJson(), json);
    assertTrue(json, json.contains("\"runs\":3,") && json.contains("\"type\":\"ADD\""));
    assertTrue(json, json.contains("Phone \\u00227\\u0022"));
    recording.close();
    assertThrows(IllegalStateException.class, recording::getRunCount);
  }

  @Test
  public void failuresHaveTheirStatusAndCause() {
    assertEquals(Status.IO_ERROR, statusOf(() -> Model.open(new File(folder.getRoot(), "none"))));
    assertEquals(Status.INVALID_MODEL, statusOf(() -> Model.open(ByteBuffer.allocate(100))));
    try (Model model = Models.open("lookup"); Runner runner = new Runner(model)) {
      Tensor outside = Tensor.of(new int[] {-1}, 1);
      KeelException error = assertThrows(KeelException.class, () -> runner.run(outside));
      assertTrue(error.getMessage(), error.getMessage().contains("GATHER"));
      assertEquals(Status.INVALID_ARGUMENT, statusOf(() -> runner.run(ROW)));
      assertEquals(Status.INVALID_ARGUMENT, statusOf(() -> runner.setInput(0, null)));
      assertThrows(IllegalArgumentException.class, () -> runner.getOutput(-1));
    }
  }

  private static Status statusOf(Runnable call) {
    return assertThrows(KeelException.class, call::run).getStatus();
  }
}
