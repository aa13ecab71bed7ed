/* About a tenth of a second of one kind of work, named on the command line. */
#include "core.h"
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define REPEAT(work) \
  do work;           \
  while (clock() < CLOCKS_PER_SEC / 10)

FUNCTION void leaf(void) { SPIN(); }
FUNCTION long next(void) {
  __asm__ volatile("");
  return 0;
}

/* Enough live values that a compiler which may use the frame pointer's register for data does. */
FUNCTION void crowded(void) {
  long a = next(), b = next(), c = next(), d = next(), e = next(), f = next();
  CALL(leaf());
  __asm__ volatile("" ::"g"(a), "g"(b), "g"(c), "g"(d), "g"(e), "g"(f));
}

FUNCTION void frameless(void) { SPIN_FRAMELESS(); }
FUNCTION void direct(void) { CALL(frameless()); }
void (*volatile pointers[2])(void);
FUNCTION void by_pointer(void) { CALL(pointers[0]()); }

FUNCTION void descend(int depth) { CALL(depth ? descend(depth - 1) : leaf()); }

FUNCTION void bulky(int depth) {
  char locals[2000];
  __asm__ volatile("" ::"r"(memset(locals, depth, sizeof locals)));
  CALL(depth ? bulky(depth - 1) : leaf());
}

FUNCTION void untouched(void) {
  char buffer[1 << 20];
  __asm__ volatile("" ::"r"(buffer));
  CALL(leaf());
}

FUNCTION void handler(int number) { CALL(leaf()); }
FUNCTION void interrupted(void) { CALL(raise(SIGUSR1)); }

FUNCTION void reads(int file) {
  static char bytes[1 << 16];
  for (clock_t end = clock() + CLOCKS_PER_SEC / 100; clock() < end;) CALL((void)!read(file, bytes, sizeof bytes));
  CALL(leaf());
}

FUNCTION void copies(void) {
  static char bytes[1 << 16];
  void *(*volatile fill)(void *, int, size_t) = memset;
  for (int turn = 0; turn < 2000; turn++) CALL(fill(bytes, turn, sizeof bytes));
}

FUNCTION void maps(void) {
  for (int turn = 0; turn < 5; turn++) {
    void *pages = mmap(0, 1 << 22, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    CALL(munmap(pages, 1 << 12));
  }
}

/* It says when it is ready, and then its child works until the parent has gone. */
FUNCTION void serve(void) {
  pid_t parent = getpid();
  if (fork() == 0) {
    puts("ready");
    fflush(stdout);
    while (getppid() == parent) leaf();
    _exit(0);
  }
  alarm(120);
  pause();
}

/* Written by hand in cures-assembly.S. */
void with_rules(void) __attribute__((weak)), without_rules(void) __attribute__((weak)),
    red_zone(void) __attribute__((weak));

int main(int count, char **words) {
  int file = open("/dev/urandom", O_RDONLY);
  pointers[0] = frameless;
  pointers[1] = by_pointer;
  signal(SIGUSR1, handler);
#define WORK(name, work) \
  if (!strcmp(words[1], name)) REPEAT(CALL(work))
  WORK("crowded", crowded());
  WORK("direct", direct());
  WORK("by-pointer", pointers[1]());
  WORK("shallow", descend(20));
  WORK("deep", descend(200));
  WORK("bulky", bulky(10));
  WORK("huge", bulky(50));
  WORK("untouched", untouched());
  WORK("signal", interrupted());
  WORK("reads", reads(file));
  WORK("copies", copies());
  WORK("maps", maps());
  WORK("with-rules", with_rules());
  WORK("without-rules", without_rules());
  WORK("red-zone", red_zone());
  WORK("serve", serve());
}
