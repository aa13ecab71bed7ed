/* Two processes with two threads each, so that several ring buffers fill at once. */
#include <pthread.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long total;

__attribute__((noinline)) static void inner(void) {
  for (int step = 0; step < 20000; step++) total += step;
}

/* It works for 15 ms of CPU time, so that the number of samples does not depend on the processor. */
__attribute__((noinline)) static void *outer(void *unused) {
  struct timespec used = {0};
  while (used.tv_sec == 0 && used.tv_nsec < 15000000) {
    for (int round = 0; round < 50; round++) inner();
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  }
  return unused;
}

int main(void) {
  pid_t child = fork();
  pthread_t thread;
  pthread_create(&thread, 0, outer, 0);
  outer(0);
  pthread_join(thread, 0);
  if (child) waitpid(child, 0, 0);
  return 0;
}
