/* A signal handler jumps to a leaf that the interrupted function calls too. It is installed from a table, by a wrapper. */
#include <signal.h>
#include <sys/time.h>
#include "trap.h"

FUNCTION static void leaf(long turns) { SPIN(turns); }
static volatile int signals;
static void on_timer(int signal) {
  signals++;
  leaf(LONG / 40);
}

struct action {
  int signal;
  void (*handler)(int);
} actions[] = {{SIGPIPE, SIG_IGN}, {SIGVTALRM, on_timer}};

FUNCTION static void install(struct action *action) {
  CALL(sigaction(action->signal, &(struct sigaction){.sa_handler = action->handler}, 0));
}

FUNCTION void step(void) {
  CALL(leaf(1));
  SPIN(10000);
}

int main(void) {
  for (int at = 0; at < 2; at++) install(actions + at);
  setitimer(ITIMER_VIRTUAL, &(struct itimerval){{0, 10000}, {0, 10000}}, 0);
  while (signals < 20) step();
}
