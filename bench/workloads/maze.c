// Walks through 4,096 functions at random, 30 calls deep, so that few samples share a stack. Its argument: thousands of walks.
#include <stdlib.h>
#include <unistd.h>

static unsigned long state;
static volatile long steps;

static inline __attribute__((always_inline)) int toss(void) {
  state = state * 6364136223846793005 + 1442695040888963407;
  return state >> 63;
}

// A room's name is four octal digits. Each has three doors, which rotate, change or swap those digits.
#define ROOM(a, b, c, d) NAME(a, b, c, d)
#define NAME(a, b, c, d) room##a##b##c##d
#define AFTER_0 1
#define AFTER_1 2
#define AFTER_2 3
#define AFTER_3 4
#define AFTER_4 5
#define AFTER_5 6
#define AFTER_6 7
#define AFTER_7 0

#define DECLARE(a, b, c, d) void ROOM(a, b, c, d)(int depth);
#define DEFINE(a, b, c, d)                                     \
  __attribute__((noinline)) void ROOM(a, b, c, d)(int depth) { \
    if (depth == 0) getppid();                                 \
    else if (toss()) ROOM(b, c, d, AFTER_##a)(depth - 1);      \
    else if (toss()) ROOM(b, c, d, a)(depth - 1);              \
    else ROOM(b, a, c, d)(depth - 1);                          \
    steps++;                                                   \
  }

#define LAST(f, a, b, c) \
  f(a, b, c, 0) f(a, b, c, 1) f(a, b, c, 2) f(a, b, c, 3) f(a, b, c, 4) f(a, b, c, 5) f(a, b, c, 6) f(a, b, c, 7)
#define THIRD(f, a, b)                                                 \
  LAST(f, a, b, 0) LAST(f, a, b, 1) LAST(f, a, b, 2) LAST(f, a, b, 3) \
  LAST(f, a, b, 4) LAST(f, a, b, 5) LAST(f, a, b, 6) LAST(f, a, b, 7)
#define SECOND(f, a) \
  THIRD(f, a, 0) THIRD(f, a, 1) THIRD(f, a, 2) THIRD(f, a, 3) THIRD(f, a, 4) THIRD(f, a, 5) THIRD(f, a, 6) THIRD(f, a, 7)
#define EVERY(f) SECOND(f, 0) SECOND(f, 1) SECOND(f, 2) SECOND(f, 3) SECOND(f, 4) SECOND(f, 5) SECOND(f, 6) SECOND(f, 7)

EVERY(DECLARE)
EVERY(DEFINE)

int main(int count, char **words) {
  state = getpid();
  for (long walk = 1000 * atol(words[1]); walk > 0; walk--) room0123(30);
}
