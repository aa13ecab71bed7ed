public class NamesSpin {
  static long churn(long seed) {
    for (int i = 0; i < 100_000; i++) seed = seed * 31 + (seed >>> 7);
    return seed;
  }

  public static void main(String[] args) {
    long seed = 1;
    for (long end = System.nanoTime() + 700_000_000L; System.nanoTime() < end; ) seed = churn(seed) | 1;
    System.exit(seed == 0 ? 1 : 0);
  }
}
