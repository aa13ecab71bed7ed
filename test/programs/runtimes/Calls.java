// Calls: serve > handle > parse > scan, in methods so short that many samples fall in a prologue or an epilogue.
class Shop {
  static long scan(long seed) {
    for (int step = 0; step < 8; step++) seed = seed * 31 + (seed >> 7);
    return seed;
  }

  static long parse(long seed) {
    return scan(seed) + 1;
  }

  static long handle(long seed) {
    return parse(seed) + 1;
  }

  static long serve(long seed) {
    for (int request = 0; request < 3000; request++) seed += handle(seed);
    return seed;
  }

  /** Without an argument it never ends. */
  public static void main(String[] arguments) {
    long total = 0;
    for (long round = 0; arguments.length == 0 || round < Long.parseLong(arguments[0]); round++) {
      total += serve(total);
      if (round == 2000) System.out.println("ready");
    }
  }
}
