/* On i386, mmap's sixth argument goes in ebp. */
#include "core.h"
#include <sys/mman.h>

FUNCTION void maps_page(void) { CALL(mmap(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)); }

int main(void) {
  for (int turn = 0; turn < 50; turn++) maps_page();
}
