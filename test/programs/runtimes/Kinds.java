// Kinds of call, each in turn for a fixed CPU time. A line `// a > b c` says that a calls only b and c of this file.
import java.lang.management.ManagementFactory;
import java.util.*;
import java.util.stream.*;

public class Kinds {
  static volatile long kept = 1;
  static final int[] NUMBERS = new Random(1).ints(5000, 0, 5003).toArray();

  // main > repeat
  // repeat > inlining straight streaming shapes recursing throwing sorting locking reflecting texts
  // inlining > hash mix
  static long hash(long s) {
    for (int i = 0; i < 24; i++) s = (s * 31 + i) % 1000003; // hot
    return s;
  }

  static long mix(long s, int turns) {
    for (int i = 0; i < turns; i++) s = (s * 17 + i) % 1000003; // hot
    return s;
  }

  static void inlining() {
    long s = kept;
    for (int n = 0; n < 2000; n++) {
      s = hash(s);
      s = mix(s, 6 + (n & 3));
    }
    kept = s;
  }

  // straight > divide
  static long divide(long s, long by) {
    return (s * s + 12345) % by % (by - 2) % (by - 4); // hot
  }

  static void straight() {
    long s = kept, by = 1000003 + (s & 1);
    for (int n = 0; n < 20000; n++) {
      s = divide(s, by);
    }
    kept = s;
  }

  // streaming > scale keep
  static int scale(int s) {
    for (int i = 0; i < 40; i++) s = (s * 7 + i) % 1000003; // hot
    return s;
  }

  static boolean keep(int n) {
    return n % 3 > 0;
  }

  static void streaming() {
    kept = Arrays.stream(NUMBERS).map(Kinds::scale).filter(Kinds::keep).boxed().collect(Collectors.toList()).size();
  }

  // shapes > area
  interface Shape {
    long area(long s);
  }

  record Square(int side) implements Shape {
    public long area(long s) {
      for (int i = 0; i < side; i++) s = (s * 3 + i) % 1000003; // hot
      return s;
    }
  }

  record Circle(int radius) implements Shape {
    public long area(long s) {
      for (int i = 0; i < radius; i++) s = (s * 5 + i) % 1000003; // hot
      return s;
    }
  }

  static final Shape[] SHAPES = {new Square(60), new Circle(20)};

  static void shapes() {
    long s = kept;
    for (int n = 0; n < 2000; n++) s = SHAPES[n & 1].area(s);
    kept = s;
  }

  // recursing > even
  // even > odd
  // odd > even
  static int even(int n) {
    return n < 2 ? n : odd(n - 1) + odd(n - 2);
  }

  static int odd(int n) {
    return n < 2 ? n : even(n - 1) + even(n - 2);
  }

  static void recursing() {
    kept = even(24);
  }

  // throwing > attempt
  // attempt > fail
  static void fail(int n) {
    throw new IllegalStateException("no " + n);
  }

  static void attempt(int n) {
    try {
      fail(n);
    } catch (IllegalStateException e) {
      kept = e.hashCode();
    }
  }

  static void throwing() {
    for (int n = 0; n < 200; n++) attempt(n);
  }

  // sorting > order
  static int order(Integer a, Integer b) {
    return a % 1000 - b % 1000;
  }

  static void sorting() {
    kept = Arrays.stream(NUMBERS).boxed().sorted(Kinds::order).toArray().length;
  }

  // locking > guarded
  static synchronized long guarded(long s) {
    for (int i = 0; i < 200; i++) {
      s = (s * 11 + i) % 1000003; // hot
    }
    return s;
  }

  static void locking() {
    for (int n = 0; n < 200; n++) kept = guarded(n);
  }

  // reflecting > target
  public static long target(long s) {
    for (int i = 0; i < 200; i++) s = (s * 13 + i) % 1000003; // hot
    return s;
  }

  static void reflecting() {
    try {
      var method = Kinds.class.getMethod("target", long.class);
      for (long n = 0; n < 200; n++) kept = (Long) method.invoke(null, n);
    } catch (ReflectiveOperationException e) {
      throw new AssertionError(e);
    }
  }

  // texts > count join
  static String join() {
    var text = new StringBuilder();
    for (int n : NUMBERS) text.append(n).append(' ');
    return text.toString();
  }

  static int count(String text) {
    var counts = new HashMap<String, Integer>();
    for (String word : text.split(" ")) counts.merge(word, 1, Integer::sum);
    return counts.size();
  }

  static void texts() {
    kept = count(join());
  }

  static void repeat(Runnable kind, double seconds) {
    var clock = ManagementFactory.getThreadMXBean();
    long end = clock.getCurrentThreadCpuTime() + (long) (seconds * 1e9);
    while (clock.getCurrentThreadCpuTime() < end) kind.run();
  }

  public static void main(String[] args) {
    Runnable[] kinds = {
      Kinds::inlining, Kinds::straight, Kinds::streaming, Kinds::shapes, Kinds::recursing, Kinds::throwing, Kinds::sorting, Kinds::locking, Kinds::reflecting, Kinds::texts
    };
    for (Runnable kind : kinds) repeat(kind, Double.parseDouble(args[0]));
  }
}
