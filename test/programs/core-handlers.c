// A program and two libraries. One library installs a handler that it is given, which ends in a jump to `copy`.
// -DTIMER and -DHELPER build the libraries. HANDLER is the function to install; without it there is none.
#include <signal.h>
#include <sys/time.h>
#define SEPARATE __attribute__((noinline, noipa))
typedef void Handler(int);
void start_timer(Handler *), copy(long), helper_handler(int);

#if defined TIMER
void start_timer(Handler *handler) {
  signal(SIGALRM, handler);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 20000}, {0, 20000}}, 0);
}
#elif defined HELPER
static volatile long copied;
SEPARATE void copy(long count) { while (count--) copied++; }
void helper_handler(int number) { copy(1000000); }
#else
volatile long total;
static inline void own_handler(int number) { copy(1000000); }
Handler *volatile table[] = {
#ifdef STORED
  STORED
#endif
};
SEPARATE void step(void) { copy(1000000); total++; }

int main(void) {
#ifdef HANDLER
  start_timer(HANDLER);
#endif
  for (int round = 0; round < 40; round++) step();
}
#endif
