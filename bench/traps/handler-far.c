/* The same, but the handler is chosen far from where it is installed, and reaches sigaction through a variable. */
#include <signal.h>
#include <sys/time.h>
#include "trap.h"

FUNCTION static void leaf(long turns) { SPIN(turns); }
static volatile int signals;
static void on_timer(int signal) {
  signals++;
  leaf(LONG / 40);
}

static void (*volatile chosen)(int);
FUNCTION static void configure(void) { chosen = on_timer; }
FUNCTION static void install(void) { CALL(signal(SIGVTALRM, chosen)); }

FUNCTION void step(void) {
  CALL(leaf(1));
  SPIN(10000);
}

int main(void) {
  configure();
  install();
  setitimer(ITIMER_VIRTUAL, &(struct itimerval){{0, 10000}, {0, 10000}}, 0);
  while (signals < 20) step();
}
