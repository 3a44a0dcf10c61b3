import java.io.File;
import java.util.Arrays;
import keel.Model;
import keel.Runner;
import keel.Tensor;

/** Prints the microseconds that one run takes from Java, on a model with one float input of one. */
public final class CallCost {
  private static final int CALLS = 100_000;

  private CallCost() {}

  private static double median(Runnable call) {
    double[] rounds = new double[11];
    for (int round = 0; round < rounds.length; round++) {
      long start = System.nanoTime();
      for (int i = 0; i < CALLS; i++) {
        call.run();
      }
      rounds[round] = (System.nanoTime() - start) / 1e3 / CALLS;
    }
    Arrays.sort(rounds);
    return rounds[rounds.length / 2];
  }

  public static void main(String[] arguments) {
    try (Model model = Model.open(new File(arguments[0])); Runner runner = new Runner(model)) {
      Tensor input = Tensor.of(new float[] {1}, 1);
      System.out.printf("Java, with new tensors: %.2f us%n", median(() -> runner.run(input)));
      System.out.printf("Java, in place:         %.2f us%n", median(runner::invoke));
    }
  }
}
