// GCC splits this function after its first test, and moves its failing branch to a cold section.
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

volatile int total;
int visits;

__attribute__((cold, noinline)) void complain(int n) { fprintf(stderr, "bad %d\n", n); }

int report(int n) {                                 // declared
  if (__builtin_expect(n == 0, 1)) return 0;        // head
  __atomic_add_fetch(&visits, 1, __ATOMIC_SEQ_CST); // locked
  if (n == 2) {
    complain(n); // cold
    return -5;
  }
  for (int i = 0; i < n; i++) {
    printf("%d of %d: %d\n", i, n, total), fflush(stdout);
    printf("%d left: %d\n", n - i, total), fflush(stdout);
    printf("%d visits\n", visits), fflush(stdout);
  }
  return n;
}

int (*volatile reporter)(int) = report;

int main(int argc, char **argv) {
  for (int n = 0; n < 3; n++) reporter(n);
  if (fork() == 0) _exit(reporter(3));
  wait(NULL);
  total = report(argc - 1);
  total = report(argc);
}
