/* Calls so short that most samples fall in a prologue, an epilogue or a PLT stub. Link it with core-library.c. */
#include "core.h"
#include <alloca.h>

void library_empty(void);
static volatile int one = 1;
static void *volatile escaped;

FUNCTION void inner(void) { CALL(library_empty()); }

/* It makes a frame only on the path that calls. */
FUNCTION void sometimes(int turn) {
  if (turn & 1) CALL(inner());
}

FUNCTION void realigns(int turn) {
  _Alignas(64) char aligned[64];
  escaped = aligned;
  escaped = alloca(16 * one);
  CALL(sometimes(turn));
}

FUNCTION void outer(int turn) { CALL(realigns(turn)); }

FUNCTION void loops(void) {
  for (int turn = 0; turn < 30000000; turn++) CALL(outer(turn));
}

int main(void) { CALL(loops()); }
