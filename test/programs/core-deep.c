/* Stacks of about 20 KB. With an argument, it also spins at every level on the way down. */
#include "core.h"

static int spins_on_the_way;
#define LEVEL(name, next)                          \
  FUNCTION void name(void) {                       \
    volatile char locals[1600];                    \
    for (int at = 0; at < 1600; at++) locals[at] = 0; \
    if (spins_on_the_way) SPIN();                  \
    CALL(next());                                  \
  }

FUNCTION void leaf(void) { SPIN(); }
LEVEL(l, leaf) LEVEL(k, l) LEVEL(j, k) LEVEL(i, j) LEVEL(h, i) LEVEL(g, h)
LEVEL(f, g) LEVEL(e, f) LEVEL(d, e) LEVEL(c, d) LEVEL(b, c) LEVEL(a, b)

/* Two callers reach the same frames at the same stack addresses, so a cut stack could belong to either. */
FUNCTION void first_way(void) { CALL(a()); }
FUNCTION void second_way(void) { CALL(a()); }

int main(int count, char **arguments) {
  spins_on_the_way = count > 1;
  CALL(first_way());
  if (count > 2) CALL(second_way());
}
