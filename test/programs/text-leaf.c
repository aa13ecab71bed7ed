// Runs until it is killed, so that a tracer can still name its frames. `sum_rows` keeps no frame pointer, so a walk
// from it skips its caller: `load_table` under `import`, and `check_table` under `audit`.
#include <time.h>

#define FUNCTION __attribute__((noipa))

static volatile unsigned long total;

FUNCTION void sum_rows(long rows) {
  for (long row = 0; row < rows; row++) total += row;
}

FUNCTION void load_table(void) {
  sum_rows(3000000);
  total++;
}

FUNCTION void check_table(void) {
  sum_rows(1000000);
  total++;
}

FUNCTION void import(void) {
  load_table();
  total++;
}

FUNCTION void audit(void) {
  check_table();
  total++;
}

FUNCTION void rest(void) {
  nanosleep(&(struct timespec){.tv_nsec = 10000000}, 0);
  total++;
}

int main(void) {
  for (;;) import(), audit(), rest();
}
