/* Two threads that compute in phases, fault pages in, and hand a lock to and fro. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define OWN __attribute__((noipa))
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static volatile unsigned sink;

static inline __attribute__((always_inline)) void stir(void) {
  for (int i = 0; i < 400; i++) sink = sink * 31 + i;
}

OWN void hash(int rounds) {
  for (int i = 0; i < rounds; i++) stir(); /* the hot line */
}
OWN void parse(void) { hash(3000); sink++; }
OWN void render(void) { hash(9000); sink++; }

OWN void touch(void) {
  char *pages = mmap(0, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (int at = 0; at < 1 << 20; at += 4096) pages[at] = 1;
  munmap(pages, 1 << 20);
}

OWN void commit(void) {
  pthread_mutex_lock(&lock);
  usleep(20000);
  pthread_mutex_unlock(&lock);
  sink++;
}

OWN void query(void) {
  pthread_mutex_lock(&lock);
  pthread_mutex_unlock(&lock);
  sink++;
}

static void *writer(void *unused) {
  prctl(PR_SET_NAME, "writer");
  for (int i = 0; i < 20; i++) commit(), render(), touch();
  return unused;
}

int main(void) {
  pthread_t thread;
  pthread_create(&thread, 0, writer, 0);
  for (int i = 0; i < 40; i++) parse(), query();
  touch();
  pthread_join(thread, 0);
}
