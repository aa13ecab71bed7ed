// Situations that a recorder must get through. Usage: MODE MILLISECONDS [THREADS]
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, noclone))
static long limit;
static volatile unsigned long sink;

static long milliseconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static inline __attribute__((always_inline)) void spin(clockid_t clock, long duration) {
  for (long end = milliseconds(clock) + duration; milliseconds(clock) < end;)
    for (int i = 0; i < 100000; i++) sink += i;
}

KEPT void before(void) { spin(CLOCK_THREAD_CPUTIME_ID, limit); }
KEPT void after(void) { spin(CLOCK_THREAD_CPUTIME_ID, 3 * limit); }
KEPT void *worker(void *unused) { spin(CLOCK_MONOTONIC, limit); return unused; }

// The secret is made at run time, so that the binary does not hold it.
KEPT void with_secret(void) {
  volatile char secret[32];
  for (int i = 0; i < 20; i++) secret[i] = "terces-kcats-yranac-"[19 - i];
  before();
  sink += secret[0];
}

KEPT void with_noise(void) {
  volatile unsigned long noise[6000];
  for (long end = milliseconds(CLOCK_THREAD_CPUTIME_ID) + limit; milliseconds(CLOCK_THREAD_CPUTIME_ID) < end;)
    for (int i = 0; i < 6000; i++) noise[i] = sink = sink * 6364136223846793005 + 1;
  sink += noise[0];
}

static pthread_barrier_t all_born;
static void *in_crowd(void *unused) { pthread_barrier_wait(&all_born); return worker(unused); }

int main(int count, char **words) {
  const char *mode = words[1];
  limit = atol(words[2]);
  if (!strcmp(mode, "secret")) with_secret();
  if (!strcmp(mode, "noise")) with_noise();
  if (!strcmp(mode, "split")) before(), after();
  if (!strcmp(mode, "stops")) {
    before();
    pid_t parent = getpid(), waker = fork();
    while (!waker && (usleep(200000), kill(parent, SIGCONT) == 0)) continue;
    if (!waker) _exit(0);
    raise(SIGSTOP);
    kill(waker, SIGKILL);
    waitpid(waker, 0, 0);
    after();
  }
  if (!strcmp(mode, "leaderless") || !strcmp(mode, "crowd")) {
    int threads = count > 3 ? atoi(words[3]) : 1;
    pthread_t thread;
    pthread_barrier_init(&all_born, 0, threads);
    while (threads--) pthread_create(&thread, 0, in_crowd, 0);
    puts("started");
    fflush(stdout);
    pthread_exit(0);
  }
}
