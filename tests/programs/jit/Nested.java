// Calls itself through compiled and interpreted methods, prints the JVM's own stack, and waits.
public class Nested {
  static int innermost(boolean stop) throws Exception {
    if (!stop) return 1;
    for (StackTraceElement call : new Throwable().getStackTrace()) System.out.println(call.getMethodName());
    System.out.println("ready");
    return System.in.read();
  }

  static int middle(boolean stop) throws Exception { return innermost(stop) + 1; }

  static int outermost(boolean stop) throws Exception { return middle(stop) + 1; }

  public static void main(String[] arguments) throws Exception {
    for (int i = 0; i < 20000; i++) outermost(false);
    outermost(true);
  }
}
