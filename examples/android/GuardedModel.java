import android.content.Context;
import android.content.res.AssetFileDescriptor;
import android.os.Build;
import java.io.Closeable;
import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.List;
import keel.Guard;
import keel.Model;
import keel.Tensor;

/**
 * A model among an app's uncompressed assets. Keel answers from the first request on, and LiteRT's
 * GPU takes over once it has compiled, agrees and is faster. If the driver kills the app, the next
 * launch stays on the CPU.
 */
public final class GuardedModel implements Closeable {
  private final Guard guard;

  public GuardedModel(Context context, String asset) throws IOException {
    ByteBuffer content = map(context, asset);
    Model.Options cached = new Model.Options().setCacheDir(new File(context.getCacheDir(), "keel"));
    // Verdicts must not move to another phone. A system update, which may bring a new driver,
    // changes the fingerprint.
    Guard.Options options = new Guard.Options(
        new File(context.getNoBackupFilesDir(), "keel"), Build.MODEL, Build.FINGERPRINT);
    try (Model model = Model.open(content, cached)) {
      guard = new Guard(model, new LiteRtGpu(content), options);
    }
  }

  public List<Tensor> run(Tensor... inputs) {
    return guard.run(inputs);
  }

  @Override
  public void close() {
    guard.close();
  }

  private static ByteBuffer map(Context context, String asset) throws IOException {
    try (AssetFileDescriptor part = context.getAssets().openFd(asset);
        FileInputStream apk = new FileInputStream(part.getFileDescriptor())) {
      return apk.getChannel().map(
          FileChannel.MapMode.READ_ONLY, part.getStartOffset(), part.getLength());
    }
  }
}
