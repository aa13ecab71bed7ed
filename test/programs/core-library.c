#include "core.h"

FUNCTION void library_empty(void) { __asm__ volatile(""); }
FUNCTION void library_leaf(void) { SPIN(); }
FUNCTION void library_bare_leaf(void) { SPIN_FRAMELESS(); }
FUNCTION static void library_tail_leaf(void) { SPIN(); }
FUNCTION void library_jumps(void) { library_tail_leaf(); }
FUNCTION void library_calls_back(void (*callback)(void)) { CALL(callback()); }

FUNCTION static void ifunc_leaf(void) { SPIN(); }
static void (*resolve(void))(void) { return ifunc_leaf; }
void library_ifunc(void) __attribute__((ifunc("resolve")));
