/* A leaf points the frame pointer at its own array, which holds the record of a call that has returned. */
#include "trap.h"

static void *record[2];

FRAMELESS static void leaf(long turns) {
  void *volatile copy[2] = {record[0], record[1]};
  __asm__ volatile("mov %1, %%rbp; 1: dec %0; jnz 1b" : "+r"(turns) : "r"(copy) : "rbp");
}

FUNCTION void earlier(void) {
  record[0] = *(void **)__builtin_frame_address(0);
  record[1] = __builtin_return_address(0);
  CALL(leaf(1));
}

FUNCTION void later(void) { CALL(leaf(8L * LONG)); }

int main(void) {
  CALL(earlier());
  CALL(later());
}
