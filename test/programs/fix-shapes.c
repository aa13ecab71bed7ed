/* One stack shape for each argument. Built with frame pointers, except in leaves. */
#include <signal.h>
#include <string.h>
#include <sys/time.h>

#define KEPT __attribute__((noinline, noclone))
#define AFTER_CALL __asm__ volatile("")

static volatile int alarms;

KEPT void leaf(void) {
  for (int step = 0; step < 12000000; step++) AFTER_CALL;
}

KEPT void mid(void) {
  for (int round = 0; round < 10; round++) leaf();
  AFTER_CALL;
}

KEPT void top(void) {
  mid();
  AFTER_CALL;
}

/* Works at every level, so that the stack copies of neighbouring levels overlap. */
KEPT void dive(int levels) {
  volatile char room[40];
  room[0] = 0;
  if (levels % 8 == 0) leaf();
  if (levels > 0) dive(levels - 1);
  room[1] = room[0];
}

KEPT void on_alarm(int number) {
  mid();
  alarms = number;
}

int main(int count, char **arguments) {
  const char *shape = count > 1 ? arguments[1] : "";
  if (!strcmp(shape, "deep")) dive(200);
  else if (!strcmp(shape, "signal")) {
    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 5000}, 0);
    while (!alarms) {}
  } else top();
  return 0;
}
