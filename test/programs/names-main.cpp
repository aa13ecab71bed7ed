// Much inlining, of templates, lambdas and overloads, across two units.
#include <algorithm>
#include <cstdlib>
#include <vector>

long tally(const std::vector<int> &values);

static volatile long sink;

static inline __attribute__((always_inline)) void *reserve(size_t size, int spare) {
  void *block = malloc(size + spare);
  sink = sink + 1;
  return block;
}

__attribute__((noinline)) void *reserve(size_t size) { return reserve(size, 8); }

int main(int argc, char **argv) {
  long rounds = argc > 1 ? atol(argv[1]) : 1;
  for (long round = 0; round < rounds; round++) {
    std::vector<int> values;
    for (int i = 0; i < 200; i++) values.push_back(i * 7919 % 251);
    std::sort(values.begin(), values.end(), [](int a, int b) { return a % 17 < b % 17; });
    sink = tally(values);
    for (int i = 0; i < 300; i++) free(reserve(3000));
  }
}
