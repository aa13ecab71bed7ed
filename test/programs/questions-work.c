/* Three functions with known shares. -DFAST makes `parse` three times faster. With an argument, it mostly sleeps. */
#include <time.h>
#include <unistd.h>

#ifdef FAST
#define PARSE_MS 100
#else
#define PARSE_MS 300
#endif

static volatile long sink;

static long cpu_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* By CPU time, so that the shares hold on any machine under any load. */
#define SPIN(ms)                                     \
  for (long end = cpu_ms() + (ms); cpu_ms() < end;) \
    for (int i = 0; i < 200000; i++) sink += i

__attribute__((noinline)) void parse(void) { SPIN(PARSE_MS); }
__attribute__((noinline)) void layout(void) { SPIN(200); }
__attribute__((noinline)) void paint(void) { SPIN(100); }

__attribute__((noinline)) void slow_query(void) {
  usleep(500000);
  sink++;
}

__attribute__((noinline)) void tiny_poll(void) {
  usleep(100);
  sink++;
}

int main(int argc, char **argv) {
  if (argc == 1) {
    parse();
    layout();
  }
  for (int round = 0; argc > 1 && round < 2; round++) {
    slow_query();
    for (int i = 0; i < 20; i++) tiny_poll();
  }
  paint();
  return 0;
}
