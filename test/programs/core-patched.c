// Sends old_price to new_price by writing a jump over its first bytes. x86-64 only.
// With an argument, the page is never writable and executable at once. -DSHARED_PAGE puts new_price in that page.
#include <string.h>
#include <sys/mman.h>
#define SEPARATE __attribute__((noinline, noipa))
#define OWN_PAGE __attribute__((aligned(4096)))
volatile long total;

SEPARATE OWN_PAGE void leaf(void) { for (int step = 0; step < 1000000; step++) total += step; }
SEPARATE OWN_PAGE void old_price(void) { leaf(); total++; }
#ifndef SHARED_PAGE
OWN_PAGE
#endif
SEPARATE void new_price(void) { leaf(); total--; }
SEPARATE void serve(void) { old_price(); total++; }
SEPARATE void audit(void) { for (int step = 0; step < 1000000; step++) total ^= step; }
SEPARATE void report(void) { audit(); total++; }

SEPARATE OWN_PAGE int patch(int isStrict) {
  char *entry = (char *)old_price;
  int distance = (char *)new_price - (entry + 5);
  if (mprotect(entry, 5, PROT_READ | PROT_WRITE | (isStrict ? 0 : PROT_EXEC))) return 1;
  entry[0] = 0xe9;
  memcpy(entry + 1, &distance, 4);
  return isStrict && mprotect(entry, 5, PROT_READ | PROT_EXEC);
}

int main(int argc, char **argv) {
  if (patch(argc > 1)) return 1;
  for (int round = 0; round < 20; round++) serve(), report();
}
