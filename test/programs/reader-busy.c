/* Two processes with two threads each, so that several ring buffers fill at once. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile unsigned long total;

__attribute__((noinline)) static void inner(void) {
  for (int step = 0; step < 20000; step++) total += step;
}

__attribute__((noinline)) static void *outer(void *unused) {
  for (int round = 0; round < 600; round++) inner();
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
