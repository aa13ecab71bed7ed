// Spends about 55%, 30%, 10% and 5% of its time in four functions, and prints what each took by the thread's own clock.
// Usage: shares MILLISECONDS PIECE_MICROSECONDS THREADS [ROUNDS]. Each round has new threads.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define PART(name)                                                                  \
  __attribute__((noinline, noipa)) void name(long steps) {                          \
    for (unsigned long x = 1; steps-- > 0;) {                                       \
      x = x * 6364136223846793005 + 1;                                              \
      __asm__ volatile("" : "+r"(x));                                               \
    }                                                                               \
  }
PART(parse) PART(plan) PART(emit) PART(tidy)

static const struct { const char *name; void (*run)(long); int below; } PARTS[] = {
    {"parse", parse, 55}, {"plan", plan, 85}, {"emit", emit, 95}, {"tidy", tidy, 100}};
static _Atomic long taken[4];
static long thread_ns, piece_ns;

static long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void *work(void *start) {
  unsigned seed = (long)start;
  for (long from = now(), end = from + thread_ns; from < end;) {
    int part = 0;
    for (int draw = rand_r(&seed) % 100; draw >= PARTS[part].below;) part++;
    PARTS[part].run(rand_r(&seed) % (2 * piece_ns));
    long to = now();
    taken[part] += to - from;
    from = to;
  }
  return 0;
}

int main(int count, char **words) {
  int threads = atoi(words[3]), rounds = count > 4 ? atoi(words[4]) : 1;
  thread_ns = atol(words[1]) * 1000000 / threads / rounds;
  piece_ns = atol(words[2]) * 1000;
  srand(getpid());
  for (pthread_t started[threads]; rounds-- > 0;) {
    for (int i = 0; i < threads; i++) pthread_create(&started[i], 0, work, (void *)(long)rand());
    for (int i = 0; i < threads; i++) pthread_join(started[i], 0);
  }
  for (int part = 0; part < 4; part++) printf("%s=%ld\n", PARTS[part].name, taken[part]);
}
