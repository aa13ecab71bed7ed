/* Enough live values that a compiler which may use the frame pointer's register for data does. */
#include "core.h"

FUNCTION void leaf(void) { SPIN(); }
FUNCTION long next(void) {
  __asm__ volatile("");
  return 0;
}
FUNCTION long crowded(void) {
  long a = next(), b = next(), c = next(), d = next(), e = next(), f = next();
  CALL(leaf());
  __asm__ volatile("" ::"g"(a), "g"(b), "g"(c), "g"(d), "g"(e), "g"(f));
  return 0;
}

int main(void) { CALL(crowded()); }
