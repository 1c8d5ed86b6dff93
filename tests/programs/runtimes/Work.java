import java.nio.file.Files;
import java.nio.file.Path;
import java.util.TreeMap;

/** Compiled loops, null checks by fault, a stack overflow and a second thread. */
public class Work {
  static int length(String text) {
    try {
      return text.length();
    } catch (NullPointerException error) {
      return -1;
    }
  }

  static int descend(int depth) {
    return descend(depth + 1) + 1;
  }

  public static void main(String[] arguments) throws Exception {
    TreeMap<Integer, Integer> counts = new TreeMap<>();
    Thread counter = new Thread(() -> {
      for (int i = 0; i < 20000; i++) counts.merge(length(i % 5000 == 4999 ? null : "abc"), 1, Integer::sum);
    });
    counter.start();
    counter.join();
    try {
      descend(0);
    } catch (StackOverflowError error) {
      System.out.println(counts);
    }
    for (String line : Files.readAllLines(Path.of("/proc/thread-self/status")))
      if (line.startsWith("x86_Thread_features:")) Files.writeString(Path.of("/dev/fd/3"), line);
  }
}
