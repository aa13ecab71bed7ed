/* Two phases from a table share a pair of recursive functions. Only one has shallow samples to lend outer frames. */
#include "trap.h"

FUNCTION static void work(long turns) { SPIN(turns); }
FUNCTION static void descend(int depth, long on_the_way, long at_the_end);

FUNCTION static void visit(int depth, long on_the_way, long at_the_end) {
  volatile char locals[400];
  locals[0] = 0;
  if (on_the_way) work(on_the_way);
  CALL(descend(depth, on_the_way, at_the_end + locals[0]));
}

FUNCTION static void descend(int depth, long on_the_way, long at_the_end) {
  if (depth > 0) CALL(visit(depth - 1, on_the_way, at_the_end));
  else CALL(work(at_the_end));
  sink += on_the_way;
}

FUNCTION static void everywhere(void) { CALL(descend(30, 20000, 1)); }
FUNCTION static void at_leaves(void) { CALL(descend(30, 0, 600000)); }
static void (*volatile phases[])(void) = {everywhere, at_leaves};

int main(void) {
  for (int round = 0; round < 200; round++) phases[round % 2]();
}
