// Spins under FRAME-byte frames, argv[1] of them, for argv[2] milliseconds of CPU time.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifndef FRAME
#define FRAME 16
#endif

static volatile unsigned long work;

__attribute__((noinline)) void spin(long milliseconds) {
  while (clock() < milliseconds * (CLOCKS_PER_SEC / 1000))
    for (int i = 0; i < 1000000; i++) work += i;
}

__attribute__((noinline)) void nest(int depth, long milliseconds) {
  char room[FRAME];
  memset(room, depth, sizeof room);
  __asm__ volatile("" : : "r"(room) : "memory");
  if (depth > 1) nest(depth - 1, milliseconds);
  else spin(milliseconds);
  work += room[0];
}

int main(int argc, char **argv) {
  puts("started");
  fflush(stdout);
  nest(atoi(argv[1]), atol(argv[2]));
  return argc > 3 ? atoi(argv[3]) : 0;
}
