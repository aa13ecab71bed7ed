/* One function starts a thread, and also returns that thread's function to its caller, which makes a job of it. */
#include <pthread.h>
#include "trap.h"

typedef void *(*Job)(void *);
static pthread_t thread;

FUNCTION static void *worker(void *unused) {
  SPIN(LONG);
  return unused;
}

FUNCTION static Job start(void) {
  pthread_create(&thread, 0, worker, 0);
  return worker;
}

FUNCTION static void *pool(void *job) {
  CALL(((Job)job)(0));
  return 0;
}

int main(void) {
  Job job = start();
  pthread_join(thread, 0);
  pthread_create(&thread, 0, pool, job);
  return pthread_join(thread, 0);
}
