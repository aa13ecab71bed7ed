// Spends its time under a few known stacks. The argument picks the shape.
#include <string.h>

#define FUNCTION __attribute__((noinline))

static volatile unsigned long total;

FUNCTION void spin(long turns) {
  volatile long turn;
  for (turn = 0; turn < turns; turn++) total = total * total + turn;
}

FUNCTION void inner(long turns) {
  spin(turns);
  total++;
}

FUNCTION void left(long turns) {
  inner(turns);
  total++;
}

FUNCTION void right(long turns) {
  volatile long turn;
  for (turn = 0; turn < turns; turn++) total = total * total + 1;
  spin(turns);
  total++;
}

FUNCTION void descend(int depth, long turns) {
  if (depth) descend(depth - 1, turns);
  else spin(turns);
  total++;
}

// With optimisation this ends in a jump, and is never on the stack.
FUNCTION void hand_over(long turns) {
  total++;
  inner(turns);
}

int main(int count, char **arguments) {
  const char *shape = count > 1 ? arguments[1] : "";
  for (int round = 0; round < 20; round++) {
    if (!strcmp(shape, "recursion")) descend(12, 4000000);
    else if (!strcmp(shape, "deep")) descend(300, 4000000);
    else if (!strcmp(shape, "tail")) hand_over(4000000);
    else left(2000000), right(1200000);
  }
  return 0;
}
