// Takes turns at short calls and at a plain loop, and prints the CPU seconds of each.
import java.lang.management.ManagementFactory;

public class Phases {
  static long result;

  static int fibonacci(int n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
  }

  static void calls() {
    result += fibonacci(33);
  }

  static void loops() {
    long value = result;
    for (int step = 0; step < 4000000; step++) value = (value * 31 + step) % 1000003;
    result = value;
  }

  public static void main(String[] arguments) {
    var clock = ManagementFactory.getThreadMXBean();
    long inCalls = 0, inLoops = 0;
    for (int turn = 0; turn < 60; turn++) {
      long start = clock.getCurrentThreadCpuTime();
      calls();
      long middle = clock.getCurrentThreadCpuTime();
      loops();
      inCalls += middle - start;
      inLoops += clock.getCurrentThreadCpuTime() - middle;
    }
    System.out.println(inCalls / 1e9 + " " + inLoops / 1e9);
  }
}
