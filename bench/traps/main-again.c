/* main runs a second time under a function of the program, as in a multi-call binary. */
#include "trap.h"

int main(int count, char **words);
static int (*volatile commands[])(int, char **) = {main};

FUNCTION void dispatch(void) { CALL(commands[0](0, 0)); }

int main(int count, char **words) {
  volatile char buffer[12000];
  for (int at = 0; at < 12000; at += 500) buffer[at] = 0;
  if (count > 0) dispatch();
  else SPIN(2 * LONG);
  return buffer[0];
}
