#include <stdlib.h>

static volatile long sink;

static inline __attribute__((always_inline)) void step(long i) { sink += i % 7; }

/* NAME lets a test build two programs that differ in nothing but this function's name. */
#ifndef NAME
#define NAME spin
#endif

static __attribute__((noinline)) void NAME(long rounds) {
  for (long i = 0; i < rounds; i++) step(i);
}

int main(int argc, char **argv) {
  NAME(argc > 1 ? atol(argv[1]) : 30000000);
  return 0;
}
