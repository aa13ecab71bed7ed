/* The call through a pointer is not the skipped caller's own, but that of a frameless function further in. */
#include "trap.h"

FUNCTION static void leaf(long turns) { SPIN(turns); }
FRAMELESS static void inner(void) { CALL(leaf(2 * LONG)); }
FRAMELESS static void callback(void) { CALL(inner()); }
static void (*volatile hook)(void);
FRAMELESS static void run_hook(void) { CALL(hook()); }

FUNCTION void handle(void) {
  CALL(leaf(1));
  CALL(run_hook());
}

int main(void) {
  hook = callback;
  CALL(handle());
}
