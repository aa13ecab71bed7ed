/* A thread's function is also a job, which another thread takes from a table. The kind of thread does not tell. */
#include <pthread.h>
#include "trap.h"

FUNCTION void *worker(void *unused) {
  volatile char buffer[12000];
  for (int at = 0; at < 12000; at += 500) buffer[at] = 0;
  SPIN(LONG);
  return unused;
}

static void *(*volatile jobs[])(void *) = {worker};
FUNCTION void *pool(void *unused) {
  CALL(jobs[0](0));
  return unused;
}

int main(void) {
  pthread_t thread;
  pthread_create(&thread, 0, worker, 0);
  pthread_join(thread, 0);
  pthread_create(&thread, 0, pool, 0);
  return pthread_join(thread, 0);
}
