/* In DWARF mode perf tells the kernel not to walk user frame pointers. Preloaded into perf, this withdraws that
 * request, so that one sample carries both the walk and a copy of the stack. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>

typedef long Syscall(long number, void *first, long second, long third, long fourth, long fifth, long sixth);

/* On x86-64, variadic integer arguments arrive just as fixed ones do. */
Syscall intercept __asm__("syscall");

long intercept(long number, void *first, long second, long third, long fourth, long fifth, long sixth) {
  struct perf_event_attr *event = number == SYS_perf_event_open ? first : NULL;
  if (event) event->exclude_callchain_user = 0;
  return ((Syscall *)dlsym(RTLD_NEXT, "syscall"))(number, first, second, third, fourth, fifth, sixth);
}

/* The recorded program inherits perf's environment, and may be 32-bit. */
__attribute__((constructor)) static void stop_at_perf(void) { unsetenv("LD_PRELOAD"); }
