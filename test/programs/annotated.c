/* The tests find these lines by their marks. */
#include <stdlib.h>

static volatile double sink;

static inline double ratio(double x) {
  return x * x / (x + 1); /* inlined */
}

__attribute__((noinline)) void churn(int rounds) {
  double sum = 0;
  for (int i = 0; i < rounds; i++) {
    sum += ratio(i); /* inlining */
    if (i % 7 == 0) sum /= 3;
  }
  sink = sum;
} /* end */

int main(int count, char **words) {
  int rounds = atoi(words[count - 1]);
  churn(3 * rounds); /* long */
  churn(rounds); /* short */
  return 0;
}
