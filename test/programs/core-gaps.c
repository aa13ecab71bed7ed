/* Leaves with no frame, whose callers a frame-pointer walk skips. Link it with core-library.c. */
#include "core.h"

static volatile int one = 1;
#define BARE(name) FUNCTION void name(void) { SPIN_FRAMELESS(); }

BARE(unique_leaf)
FUNCTION void mid(void) { CALL(unique_leaf()); }
FUNCTION void top(void) { CALL(mid()); }

/* The skipped caller is reached by a jump, and reaches the leaf by another. */
BARE(jumped_leaf)
FUNCTION void jumps_to_leaf(void) { jumped_leaf(); }
FUNCTION void between_jumps(void) { CALL(jumps_to_leaf()); }
FUNCTION void jumps_to_caller(void) { between_jumps(); }
FUNCTION void above_jumps(void) { CALL(jumps_to_caller()); }

/* Either of two functions may be the skipped one, and nothing tells which. */
BARE(ambiguous_leaf)
FUNCTION void left(void) { CALL(ambiguous_leaf()); }
FUNCTION void right(void) {
  CALL(ambiguous_leaf());
  one = 1;
}
FUNCTION void chooses(int side) { side ? left() : right(); }
FUNCTION void above_choice(void) {
  for (int side = 0; side <= one; side++) CALL(chooses(side));
}

/* The skipped caller calls the leaf through a pointer. */
BARE(pointed_leaf)
static void (*volatile leaf_pointer)(void) = pointed_leaf;
FUNCTION void calls_pointer(void) { CALL(leaf_pointer()); }
FUNCTION void above_pointer(void) { CALL(calls_pointer()); }

/* The skipped caller is called through a pointer, as its own samples show. */
BARE(observed_leaf)
FUNCTION void observed(void) {
  SPIN();
  CALL(observed_leaf());
}
static void (*volatile observed_pointer)(void) = observed;
FUNCTION void above_observed(void) { CALL(observed_pointer()); }

/* The same, but it has no samples, and another function could stand in its place. */
BARE(unobserved_leaf)
FUNCTION void unobserved(void) { CALL(unobserved_leaf()); }
FUNCTION void stand_in(void) {
  CALL(unobserved_leaf());
  one = 1;
}
static void (*volatile unobserved_pointers[])(void) = {stand_in, unobserved};
FUNCTION void above_unobserved(void) { CALL(unobserved_pointers[one]()); }

void library_bare_leaf(void);
FUNCTION void calls_library(void) { CALL(library_bare_leaf()); }
FUNCTION void above_library(void) { CALL(calls_library()); }

/* Two chains of jumps lead to one leaf, which has a frame. */
FUNCTION void forked_leaf(void) { SPIN(); }
FUNCTION void by_north(void) { forked_leaf(); }
FUNCTION void by_south(void) {
  one = 1;
  forked_leaf();
}
FUNCTION void forks(void) { one ? by_north() : by_south(); }
FUNCTION void above_fork(void) { CALL(forks()); }

int main(void) {
  top();
  above_jumps();
  above_choice();
  above_pointer();
  above_observed();
  above_unobserved();
  above_library();
  CALL(above_fork());
}
