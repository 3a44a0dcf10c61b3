import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.function.UnaryOperator;
import keel.Accelerator;
import keel.Guard;
import keel.GuardReport;
import keel.GuardReport.Failure;
import keel.Model;
import keel.Tensor;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;

/** The guard, with accelerators written in Java. */
public class GuardTest {
  private static final Tensor ROW = Tensor.of(new float[] {1, 2}, 1, 2);

  @Rule public final TemporaryFolder folder = new TemporaryFolder();

  private static final class Fake implements Accelerator {
    final Set<Thread> threads = ConcurrentHashMap.newKeySet();
    final CountDownLatch closed = new CountDownLatch(1);
    Runnable onCompile = () -> {};
    UnaryOperator<List<Tensor>> onRun = inputs -> {
      float[] x = inputs.get(0).toFloatArray();
      return Arrays.asList(Tensor.of(new float[] {2 * x[0], 2 * x[1]}, 1, 2));
    };

    @Override
    public void compile() {
      threads.add(Thread.currentThread());
      onCompile.run();
    }

    @Override
    public List<Tensor> run(List<Tensor> inputs) {
      threads.add(Thread.currentThread());
      return onRun.apply(inputs);
    }

    @Override
    public void close() {
      closed.countDown();
      throw new IllegalStateException("even this must do no harm");
    }
  }

  // Whatever the accelerator does, the guard answers rightly.
  private GuardReport tryOnce(Fake accelerator) throws InterruptedException {
    Guard.Options options = new Guard.Options(folder.getRoot(), "device", "1").setSample(ROW);
    GuardReport report;
    try (Model model = Models.open("doubler");
        Guard guard = new Guard(model, accelerator, options)) {
      report = guard.report(600);
      assertArrayEquals(new float[] {2, 4}, guard.run(ROW).get(0).toFloatArray(), 0);
    }
    accelerator.closed.await();
    return report;
  }

  @Test
  public void aWaitMustBeZeroOrMore() {
    Guard.Options options = new Guard.Options(folder.getRoot(), "device", "1").setSample(ROW);
    try (Model model = Models.open("doubler");
        Guard guard = new Guard(model, new Fake(), options)) {
      assertThrows(IllegalArgumentException.class, () -> guard.report(-1));
      assertThrows(IllegalArgumentException.class, () -> guard.report(Double.NaN));
      guard.report(600);
    }
  }

  @Test
  public void rightAnswersPassAllButTheRace() throws Exception {
    Fake accelerator = new Fake();
    Failure failure = tryOnce(accelerator).getFailure();
    assertTrue(failure.name(), failure == Failure.NONE || failure == Failure.SLOWER);
    assertEquals(1, accelerator.threads.size());
  }

  @Test
  public void aWaitForTheVerdictLetsTheFirstRequestThrough() throws Exception {
    Guard.Options options = new Guard.Options(folder.getRoot(), "device", "1");
    try (Model model = Models.open("doubler");
        Guard guard = new Guard(model, new Fake(), options)) {
      Thread waiter = Thread.currentThread();
      Thread request = new Thread(() -> {
        while (waiter.getState() != Thread.State.TIMED_WAITING) {
          Thread.yield();
        }
        guard.run(ROW);
      });
      request.setDaemon(true);
      request.start();
      assertFalse(guard.report(600).getVerdict() == GuardReport.Verdict.PENDING);
      request.join();
    }
  }

  @Test
  public void anExceptionIsReportedAndRemembered() throws Exception {
    Fake accelerator = new Fake();
    accelerator.onCompile = () -> {
      throw new IllegalArgumentException("no shader for CONV_2D");
    };
    GuardReport first = tryOnce(accelerator);
    assertEquals(Failure.COMPILE_ERROR, first.getFailure());
    assertTrue(first.getLog(), first.getLog().contains("no shader for CONV_2D"));
    assertFalse(first.isRemembered());

    Fake later = new Fake();
    assertTrue(tryOnce(later).isRemembered());
    assertTrue(later.threads.isEmpty());
  }

  @Test
  public void runningOutOfMemoryIsToldApart() throws Exception {
    Fake accelerator = new Fake();
    accelerator.onCompile = () -> {
      throw new OutOfMemoryError();
    };
    assertEquals(Failure.OUT_OF_MEMORY, tryOnce(accelerator).getFailure());
  }

  @Test
  public void wrongOutputsAreCaught() throws Exception {
    Fake accelerator = new Fake();
    accelerator.onRun = inputs -> inputs;
    assertEquals(Failure.WRONG_OUTPUT, tryOnce(accelerator).getFailure());
  }

  @Test
  public void missingOutputsAreErrors() throws Exception {
    for (List<Tensor> outputs : Arrays.<List<Tensor>>asList(
             null, Collections.emptyList(), Collections.singletonList(null))) {
      folder.delete();
      Fake accelerator = new Fake();
      accelerator.onRun = inputs -> outputs;
      GuardReport report = tryOnce(accelerator);
      assertEquals(Failure.RUN_ERROR, report.getFailure());
      assertFalse(report.isRemembered());
    }
  }
}
