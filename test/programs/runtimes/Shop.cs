// Calls: serve > handle > parse > scan, handle > index > mix, handle > order. Argument: requests to serve.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;

static class Shop {
  [MethodImpl(MethodImplOptions.NoInlining)]
  static int scan(int seed) {
    for (int step = 0; step < 10000; step++) seed = (seed * 31 + step) & 0xffffff;
    return seed;
  }

  [MethodImpl(MethodImplOptions.NoInlining)]
  static int parse(int seed) => scan(seed) + scan(seed + 1);

  [MethodImpl(MethodImplOptions.NoInlining)]
  static int mix(int seed) {
    var table = new Dictionary<string, int>();
    for (int step = 0; step < 40; step++) table[(seed + step).ToString()] = step;
    return table.Count;
  }

  [MethodImpl(MethodImplOptions.NoInlining)]
  static int index(int seed) {
    int total = 0;
    for (int step = 0; step < 20; step++) total += mix(seed + step);
    return total;
  }

  [MethodImpl(MethodImplOptions.NoInlining)]
  static int order(int seed) {
    var values = new int[1000];
    for (int step = 0; step < values.Length; step++) values[step] = step * (7919 + seed) % 10007;
    Array.Sort(values);
    return values[0];
  }

  [MethodImpl(MethodImplOptions.NoInlining)]
  static int handle(int seed) => parse(seed) + index(seed) + order(seed);

  [MethodImpl(MethodImplOptions.NoInlining)]
  static long serve(int requests) {
    long total = 0;
    for (int seed = 0; seed < requests; seed++) total += handle(seed);
    return total;
  }

  static void Main(string[] arguments) => Console.WriteLine(serve(int.Parse(arguments[0])));
}
