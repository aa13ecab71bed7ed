/* The one instruction that takes a thread function's address serves both pthread_create and a job for another thread. */
#include <pthread.h>
#include "trap.h"

static void *(*volatile job)(void *);

FUNCTION static void *worker(void *unused) {
  SPIN(LONG);
  return unused;
}

FUNCTION static void *pool(void *unused) {
  CALL(job(0));
  return unused;
}

int main(void) {
  pthread_t thread;
  job = worker;
  pthread_create(&thread, 0, worker, 0);
  pthread_join(thread, 0);
  pthread_create(&thread, 0, pool, 0);
  return pthread_join(thread, 0);
}
