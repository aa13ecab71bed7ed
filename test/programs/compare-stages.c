/* Spends as many milliseconds of CPU time in each stage as its arguments say, sleeps for a third, and crashes at a fourth. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define STAGE(name) \
  __attribute__((noipa)) void name(int ms) { \
    for (clock_t end = clock() + ms * 1000; clock() < end;) \
      for (volatile int i = 0; i < 400000; i++) {} \
  }
STAGE(decode)
STAGE(encode)

int main(int argc, char **argv) {
  decode(atoi(argv[1]));
  fputs("decoded\n", stderr);
  if (argc > 4) raise(SIGSEGV);
  encode(atoi(argv[2]));
  if (argc > 3) usleep(1000 * atoi(argv[3]));
}
