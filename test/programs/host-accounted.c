// CPU time that samples miss. Each mode prints what it took by the kernel's clocks, as name=nanoseconds.
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, noclone))
static volatile unsigned long sink;
static char buffer[1 << 20];
static long in_requests;

static long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

static inline __attribute__((always_inline)) long spin(long nanoseconds) {
  long start = now();
  while (now() < start + nanoseconds)
    for (int i = 0; i < 20000; i++) sink += i;
  return now() - start;
}

KEPT void *request(void *unused) { in_requests += spin(500000); return unused; }
KEPT void compute(long milliseconds) { sink += spin(milliseconds * 1000000); }

static long used(int who) {
  struct rusage use;
  getrusage(who, &use);
  return (use.ru_utime.tv_sec + use.ru_stime.tv_sec) * 1000000000 + (use.ru_utime.tv_usec + use.ru_stime.tv_usec) * 1000;
}

int main(int count, char **words) {
  const char *mode = words[1];
  if (!strcmp(mode, "compute")) compute(300);
  if (!strcmp(mode, "long")) compute(1000);
  if (!strcmp(mode, "threads")) {
    pthread_t thread;
    for (int i = 0; i < 2000; i++) pthread_create(&thread, 0, request, 0), pthread_join(thread, 0);
    printf("request=%ld\n", in_requests);
  }
  if (!strcmp(mode, "kernel")) {
    compute(60);
    for (int zeros = open("/dev/zero", O_RDONLY); now() < 300000000;) sink += read(zeros, buffer, sizeof buffer);
  }
  if (!strcmp(mode, "exits")) {
    char *heap = mmap(0, 64 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(heap, 64 << 20, MADV_NOHUGEPAGE);
    memset(heap, 1, 64 << 20);
    for (int i = 0; i < 60; i++) fork() ? wait(0) : (_exit(0), 0);
  }
  if (!strcmp(mode, "daemon")) {
    compute(30);
    if (!fork()) { close(1); close(2); sleep(10); _exit(0); }
  }
  printf("%s_in_all=%ld\n", mode, used(RUSAGE_SELF) + used(RUSAGE_CHILDREN));
}
