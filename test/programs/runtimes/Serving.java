// `request` is called too seldom to be compiled, while `work` soon is.
public class Serving {
  static long work(long seed) {
    for (int step = 0; step < 800000; step++) seed = (seed * 31 + step) % 1000003;
    return seed;
  }

  static long request(long seed) {
    return work(seed) + 1;
  }

  public static void main(String[] arguments) {
    long seed = 1;
    for (int turn = 0; turn < 100; turn++) seed = request(seed);
  }
}
