/* At a fixed address, a tail call through a table of functions is the same instruction as a switch. */
#include "trap.h"

FUNCTION static void leaf(long turns) { SPIN(turns); }
FRAMELESS static void wrapper(void) { CALL(leaf(2 * LONG)); }
FUNCTION static void nothing(void) {}

void (*table[])(void) = {nothing, wrapper};
FUNCTION static void dispatch(long index) { table[index](); }

FUNCTION void handle(void) {
  CALL(leaf(1));
  CALL(dispatch(1));
}

int main(void) { CALL(handle()); }
