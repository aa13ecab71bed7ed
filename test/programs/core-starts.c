/* Stacks that begin in the C library's thread start. With an argument, it only starts one idle thread after another. */
#include <pthread.h>
#include "core.h"

FUNCTION void thread_leaf(void) { SPIN(); }
FUNCTION void *busy_thread(void *unused) {
  CALL(thread_leaf());
  return unused;
}

/* A second use keeps the function from being a root by itself. */
void *(*volatile also_a_job)(void *) = busy_thread;

FUNCTION void *idle_thread(void *unused) { return unused; }
FUNCTION void spawn(void *(*start)(void *)) {
  pthread_t thread;
  pthread_create(&thread, 0, start, 0);
  CALL(pthread_join(thread, 0));
}

int main(int count, char **arguments) {
  for (int round = 0; count > 1 && round < 300; round++) spawn(idle_thread);
  if (count == 1) CALL(spawn(busy_thread));
}
