// Known stacks for the exports. Build with -O2 -fno-omit-frame-pointer -momit-leaf-frame-pointer.
#include <string.h>

#define FUNCTION __attribute__((noipa))

static volatile unsigned long total;

// Keeps no frame, so a frame-pointer walk skips its caller.
FUNCTION void leaf(long turns) {
  while (turns--) total = total * total + 1;
}

static inline __attribute__((always_inline)) void wrapper(long turns) {
  leaf(turns);
  total++;
}

FUNCTION void mid(long turns) {
  wrapper(turns);
  total++;
}

FUNCTION void top(long turns) {
  mid(turns);
  total++;
}

// Ends in a jump.
FUNCTION void hand_over(long turns) {
  total++;
  top(turns);
}

// Loses the chain for good: the frame pointer holds a number.
FUNCTION __attribute__((optimize("omit-frame-pointer"))) void derail(long turns) {
  __asm__ volatile("xor %%ebp, %%ebp\n1: dec %0\njnz 1b" : "+r"(turns) : : "rbp");
}

// Works at every level, so that shallow samples can complete deep ones.
FUNCTION void descend(int depth) {
  volatile char padding[200];
  padding[0] = 0;
  leaf(3000000);
  if (depth) descend(depth - 1);
  total += padding[0];
}

int main(int count, char **arguments) {
  if (count > 1 && !strcmp(arguments[1], "deep")) descend(30);
  else {
    hand_over(60000000);
    derail(200000000);
  }
  total++;
  return 0;
}
