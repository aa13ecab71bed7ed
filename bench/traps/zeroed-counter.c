/* A function keeps a zero in the frame pointer while it calls another, as a fiber's first function does. */
#include <stdlib.h>
#include "trap.h"

FUNCTION void tick(void) {}
FUNCTION void work(long turns) {
  SPIN(turns);
  CALL(tick());
}

FRAMELESS __attribute__((noreturn)) void loop(void) {
  __asm__ volatile("xor %%ebp, %%ebp" ::: "rbp");
  work(2 * LONG);
  exit(0);
}

int main(void) { loop(); }
