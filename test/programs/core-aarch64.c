/* Needs no C library, so that its recordings can be committed with all the code that they ran. */
#include <elf.h>

#define FUNCTION __attribute__((noipa))
enum { KILL = 129, SIGACTION = 134, GETPID = 172, EXIT = 93, SIGUSR1 = 10, MONOTONIC = 1 };

static volatile long sink;
static int (*clock_gettime)(int, long *);

static inline __attribute__((always_inline)) long system_call(long number, long a, long b, long c, long d) {
  register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
  register long x2 __asm__("x2") = c, x3 __asm__("x3") = d;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
  return x0;
}

#define SPIN() for (long turn = 0; turn < 8000000; turn++) sink++

FUNCTION void nothing(void) {}
FUNCTION void leaf(void) { SPIN(); }
FUNCTION void mid(void) { leaf(); sink++; }
FUNCTION void top(void) { mid(); sink++; }

/* While it spins, the link register points back into it. */
FUNCTION void after_call(void) { nothing(); SPIN(); }

FUNCTION void read_clock(void) {
  long time[2];
  for (int turn = 0; turn < 200000; turn++) clock_gettime(MONOTONIC, time);
}

FUNCTION void in_handler(void) { SPIN(); }
FUNCTION void handler(int signal) { in_handler(); sink += signal; }
FUNCTION void interrupted(void) {
  long action[4] = {(long)handler};
  nothing();
  system_call(SIGACTION, SIGUSR1, (long)action, 0, 8);
  system_call(KILL, system_call(GETPID, 0, 0, 0, 0), SIGUSR1, 0, 0);
}

FUNCTION int same(const char *a, const char *b) {
  while (*a && *a == *b) a++, b++;
  return *a == *b;
}

FUNCTION void *find_in_vdso(char *vdso, const char *name) {
  Elf64_Shdr *sections = (void *)(vdso + ((Elf64_Ehdr *)vdso)->e_shoff), *table = sections;
  while (table->sh_type != SHT_DYNSYM) table++;
  Elf64_Sym *symbol = (void *)(vdso + table->sh_offset);
  while (!same(vdso + sections[table->sh_link].sh_offset + symbol->st_name, name)) symbol++;
  return vdso + symbol->st_value;
}

FUNCTION int main(void) {
  top();
  after_call();
  read_clock();
  interrupted();
  return 0;
}

FUNCTION void begin(long *stack) {
  long *auxiliary = stack + stack[0] + 2;
  while (*auxiliary++) {}
  while (auxiliary[0] != AT_SYSINFO_EHDR) auxiliary += 2;
  clock_gettime = find_in_vdso((char *)auxiliary[1], "__kernel_clock_gettime");
  system_call(EXIT, main(), 0, 0, 0);
}

__asm__(".text; .globl _start; .type _start, %function\n"
        "_start: .cfi_startproc; .cfi_undefined x30\n"
        "mov x29, 0; mov x30, 0; mov x0, sp; bl begin; brk 0\n"
        ".cfi_endproc; .size _start, . - _start");
