/* A little of everything that a stack can pass through, in a binary small enough for mutations to land on it. */
#include <alloca.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define KEEP __attribute__((noinline))

static volatile unsigned long sink;

static inline void mix(unsigned long value) { sink = sink * 31 + value; }

KEEP void leaf(int turns) {
  for (int i = 0; i < turns; i++) mix(i);
}

KEEP void by_tail_call(int turns) { leaf(turns + 1); }

KEEP void recurse(int depth) {
  if (depth > 0) recurse(depth - 1);
  else leaf(3000);
  sink++;
}

KEEP void with_alloca(int size) {
  char *bytes = alloca(size);
  memset(bytes, size, size);
  leaf(2000 + bytes[sink % size] % 2);
  sink++;
}

static int compare(const void *a, const void *b) {
  leaf(20);
  return *(const int *)a - *(const int *)b;
}

KEEP void through_libc(int count) {
  int *values = malloc(count * sizeof *values);
  for (int i = 0; i < count; i++) values[i] = rand();
  qsort(values, count, sizeof *values, compare);
  free(values);
}

static void on_signal(int number) {
  leaf(2000 + number);
  sink++;
}

static void (*volatile by_pointer)(int) = by_tail_call;

KEEP void step(unsigned turn) {
  switch (turn % 6) {
  case 0: recurse(6); break;
  case 1: with_alloca(500); break;
  case 2: through_libc(40); break;
  case 3: by_pointer(3000); break;
  case 4: raise(SIGUSR1); break;
  case 5: by_tail_call(3000); break;
  }
  sink++;
}

int main(void) {
  signal(SIGUSR1, on_signal);
  for (unsigned turn = 0; clock() < CLOCKS_PER_SEC / 12; turn++) step(turn);
  return 0;
}
