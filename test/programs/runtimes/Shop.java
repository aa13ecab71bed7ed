// Calls: serve > handle > parse > scan, handle > index > mix, handle > order. Argument: requests to serve.
import java.util.Arrays;
import java.util.HashMap;

public class Shop {
  static int scan(int seed) {
    for (int step = 0; step < 10000; step++) seed = (seed * 31 + step) & 0xffffff;
    return seed;
  }

  static int parse(int seed) {
    return scan(seed) + scan(seed + 1);
  }

  static int mix(int seed) {
    HashMap<String, Integer> table = new HashMap<>();
    for (int step = 0; step < 40; step++) table.put(Integer.toString(seed + step), step);
    return table.size();
  }

  static int index(int seed) {
    int total = 0;
    for (int step = 0; step < 20; step++) total += mix(seed + step);
    return total;
  }

  static int order(int seed) {
    int[] values = new int[1000];
    for (int step = 0; step < values.length; step++) values[step] = step * (7919 + seed) % 10007;
    Arrays.sort(values);
    return values[0];
  }

  static int handle(int seed) {
    return parse(seed) + index(seed) + order(seed);
  }

  static long serve(int requests) {
    long total = 0;
    for (int seed = 0; seed < requests; seed++) total += handle(seed);
    return total;
  }

  public static void main(String[] arguments) {
    System.out.println(serve(Integer.parseInt(arguments[0])));
  }
}
