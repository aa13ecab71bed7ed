/* Moves a page of its own code onto anonymous memory at the same address, as loaders do to get huge pages. */
#include <string.h>
#include <sys/mman.h>
#include "core.h"

#define PAGE 4096
#define MOVED __attribute__((section("moved")))
extern char __start_moved[];

MOVED __attribute__((aligned(PAGE))) FUNCTION void moved_leaf(void) { SPIN(); }
MOVED FUNCTION void moved_caller(void) { CALL(moved_leaf()); }

int main(void) {
  static char saved[PAGE];
  memcpy(saved, __start_moved, PAGE);
  mmap(__start_moved, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  memcpy(__start_moved, saved, PAGE);
  CALL(moved_caller());
}
