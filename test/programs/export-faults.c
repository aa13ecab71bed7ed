// Page faults at two very different rates, so that perf's periods differ.
#include <sys/mman.h>

#define PAGE 4096

static volatile long total;

static volatile char *pages(long count) {
  char *start = mmap(0, count * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(start, count * PAGE, MADV_NOHUGEPAGE);
  return start;
}

__attribute__((noipa)) void trickle(volatile char *start, long count) {
  while (count--) {
    start[count * PAGE] = 1;
    for (int turn = 0; turn < 300000; turn++) total++;
  }
}

__attribute__((noipa)) void burst(volatile char *start, long count) {
  while (count--) start[count * PAGE] = 1;
}

int main(void) {
  trickle(pages(500), 500);
  burst(pages(50000), 50000);
  return 0;
}
