/* Stacks that look odd, and are true. Link it with core-library.c. */
#include "core.h"
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <ucontext.h>

void library_leaf(void), library_jumps(void), library_ifunc(void), library_calls_back(void (*)(void));
static volatile int one = 1;
static void *volatile escaped;

FUNCTION void leaf(void) { SPIN(); }
FUNCTION void mid(void) { CALL(leaf()); }
FUNCTION void top(void) { CALL(mid()); }

FUNCTION void recursion_leaf(void) { SPIN(); }
FUNCTION void recurse(int depth) { CALL(depth ? recurse(depth - 1) : recursion_leaf()); }

FUNCTION void tail_leaf(void) { SPIN(); }
FUNCTION void jumps_second(void) { tail_leaf(); }
FUNCTION void jumps_first(void) { jumps_second(); }
FUNCTION void calls_jumper(void) { CALL(jumps_first()); }

FUNCTION void callback_leaf(void) { SPIN(); }
FUNCTION void jumps_to_library(void) { library_jumps(); }
FUNCTION void uses_library(void) {
  CALL(library_leaf());
  CALL(jumps_to_library());
  CALL(library_ifunc());
  CALL(library_calls_back(callback_leaf));
}

FUNCTION __attribute__((cold)) void cold_leaf(void) { SPIN(); }
FUNCTION void nothing(void) { __asm__ volatile(""); }
FUNCTION void has_cold_part(void) {
  CALL(nothing());
  if (one) {
    CALL(cold_leaf());
    SPIN();
  }
  CALL(nothing());
}

FUNCTION void alloca_leaf(void) { SPIN(); }
FUNCTION void allocates(int size) {
  escaped = alloca(size);
  CALL(alloca_leaf());
}

FUNCTION void realigned_leaf(void) { SPIN(); }
FUNCTION void realigns(int size) {
  _Alignas(64) char aligned[64];
  escaped = aligned;
  escaped = alloca(size);
  CALL(realigned_leaf());
}

FUNCTION void thread_leaf(void) { SPIN(); }
FUNCTION void *framed_thread(void *unused) {
  CALL(thread_leaf());
  return unused;
}
FUNCTION void *frameless_thread(void *unused) {
  SPIN_FRAMELESS();
  return unused;
}
FUNCTION void runs_threads(void) {
  pthread_t first, second;
  pthread_create(&first, 0, framed_thread, 0);
  pthread_create(&second, 0, frameless_thread, 0);
  pthread_join(first, 0);
  pthread_join(second, 0);
}

FUNCTION void fiber_leaf(void) { SPIN(); }
FUNCTION void fiber(void) { CALL(fiber_leaf()); }
FUNCTION void runs_fiber(void) {
  static ucontext_t here, there;
  static char stack[1 << 16];
  getcontext(&there);
  there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  there.uc_link = &here;
  makecontext(&there, fiber, 0);
  CALL(swapcontext(&here, &there));
}

/* The program goes on after the breakpoint once its handler returns. */
FUNCTION void signal_leaf(void) { SPIN(); }
FUNCTION void handler(int number) { CALL(signal_leaf()); }
FUNCTION void siginfo_leaf(void) { SPIN(); }
FUNCTION void siginfo_handler(int number, siginfo_t *info, void *context) { CALL(siginfo_leaf()); }
FUNCTION void interrupted(void) {
  CALL(nothing());
  __asm__ volatile("int3");
  CALL(nothing());
}
FUNCTION void takes_signals(void) {
  signal(SIGTRAP, handler);
  CALL(interrupted());
  sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = siginfo_handler, .sa_flags = SA_SIGINFO}, 0);
  CALL(interrupted());
}

/* The return address of a call that never returns lies past its function's end. */
FUNCTION _Noreturn void exiting_leaf(void) {
  SPIN();
  exit(0);
}
FUNCTION void never_returns(void) { exiting_leaf(); }

int main(void) {
  top();
  recurse(3 * one);
  calls_jumper();
  uses_library();
  has_cold_part();
  allocates(100 * one);
  realigns(100 * one);
  runs_threads();
  runs_fiber();
  takes_signals();
  CALL(never_returns());
}
