// Calls for probe and why. Tests find lines by the words in their comments.
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

// Stores of different widths cannot be merged, so each keeps its line under optimisation.
volatile int stock;
volatile short rejected;
volatile char missing;
volatile long long seen;

static inline __attribute__((always_inline)) int validate(int amount) {
  if (amount % 4 == 0) { // test-amount
    rejected = amount;   // bad-amount
    return -34;
  }
  seen = amount; // good-amount
  return 0;
}

APART int place_order(int amount, const char *item) {
  int problem = validate(amount); // first-copy
  if (problem) return problem;
  if (item == NULL) { // test-item
    missing = 77;     // no-item
    return -2;
  }
  stock += item[0]; // accepted
  return amount;
}

APART long descend(long depth) {
  if (depth == 0) {
    stock = 5; // bottom
    return 0;
  }
  long below = descend(depth - 1); // deeper
  stock++;
  return below + depth;
}

APART int negate(int value) { return stock++, -value; }

APART int forward(int value) {
  if (value & 1) return negate(value);
  return atoi(value == 2 ? "-20" : "40");
}

static jmp_buf escape;

APART int may_jump(int value) {
  if (value == 2) longjmp(escape, 1); // jumps
  return value;
}

APART unsigned char drain(volatile int *left, signed char step) {
  do *left += step;
  while (*left > 0);
  return 200;
}

enum state { IDLE, BUSY = 5, BROKEN = -1 };
APART enum state classify(int value, double weight) { return value + weight > 2 ? BROKEN : BUSY; }

static ucontext_t contexts[2];

APART int take_turns(int self) {
  swapcontext(&contexts[self], &contexts[!self]);
  if (self) {
    stock = 11; // second-fiber
    return 11;
  }
  stock += 10; // first-fiber
  return 10;
}

static void fiber(void) { take_turns(1); }

static void *worker(void *first) {
  for (int amount = (long)first; amount < (long)first + 200; amount++) place_order(amount, "bolt");
  return NULL;
}

int main(int argc, char **argv) {
  const char *mode = argc > 1 ? argv[1] : "";
  if (!strcmp(mode, "threads")) {
    pthread_t threads[4];
    for (long i = 0; i < 4; i++) pthread_create(&threads[i], NULL, worker, (void *)(1000 * (i + 1)));
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
  } else if (!strcmp(mode, "recurse")) {
    descend(100);
  } else if (!strcmp(mode, "forward")) {
    for (int value = 1; value <= 4; value++) stock = forward(value);
  } else if (!strcmp(mode, "jump")) {
    for (volatile int value = 1; value <= 3; value++)
      if (!setjmp(escape)) may_jump(value);
  } else if (!strcmp(mode, "types")) {
    for (int value = 1; value <= 3; value++) stock = 9, drain(&stock, -value), stock = classify(value, 0.5);
  } else if (!strcmp(mode, "fibers")) {
    static char stack[65536];
    getcontext(&contexts[1]);
    contexts[1].uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&contexts[1], fiber, 0);
    take_turns(0);
    setcontext(&contexts[1]);
  } else if (!strcmp(mode, "linger")) {
    place_order(400, "washer");
    puts("ready");
    fflush(stdout);
    for (int round = 0; round < 15000; round++) usleep(10000), place_order(401, "washer");
  } else {
    puts("ordering");
    for (int amount = 1; amount <= 8; amount++) place_order(amount, amount == 6 ? NULL : "a \"gear\"\n\033[31m");
  }
  return validate(stock) == 1; // second-copy
}
