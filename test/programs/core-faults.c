/* One way to break a stack for each name given on the command line. x86-64 only. */
#include "core.h"
#include <string.h>
#include <sys/mman.h>

#define TEXT(value) #value
#define LOOP_OF(turns) "mov $" TEXT(turns) ", %ecx; 1: imul %eax, %eax; dec %ecx; jnz 1b;"
#define LOOP LOOP_OF(TURNS)
#define ASSEMBLY(name, body) \
  __asm__(".text; .globl " #name "; .type " #name ", @function;" #name ":" body "; .size " #name ", . - " #name)
#define WITH_RULES(body) ".cfi_startproc;" body "; .cfi_endproc"
#define SAVE_RBP "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16;"
#define RESTORE_RBP "pop %rbp; .cfi_def_cfa %rsp, 8; ret"

/* These spin with their argument in rbp, where the kernel looks for a frame record. */
#define REUSES_RBP(name) \
  void name(void *);     \
  ASSEMBLY(name, WITH_RULES(SAVE_RBP "mov %rdi, %rbp;" LOOP RESTORE_RBP))
REUSES_RBP(zero_leaf);
REUSES_RBP(junk_leaf);
REUSES_RBP(stale_leaf);

FUNCTION void zeros(void) {
  void *records[4] = {&records[2], 0, 0, (void *)8};
  CALL(zero_leaf(records));
}

/* The second address is code, but follows no call. */
FUNCTION void junk(void) {
  void *records[4] = {&records[2], (void *)0x123456789a, 0, (char *)zeros + 1};
  CALL(junk_leaf(records));
}

/* A true return address, of a call that has nothing to do with the leaf. */
FUNCTION void *return_address(void) { return __builtin_return_address(0); }
FUNCTION void *bystander(void) {
  void *address;
  CALL(address = return_address());
  return address;
}
FUNCTION void stale(void) {
  void *record[2] = {0, bystander()};
  CALL(stale_leaf(record));
}

FUNCTION void cycle_leaf(void) {
  void *volatile *record = __builtin_frame_address(0), *saved = record[0];
  record[0] = (void *)record;
  SPIN();
  record[0] = saved;
}
FUNCTION void cycle(void) { CALL(cycle_leaf()); }

/* It unlinks its caller's frame while it spins. */
FUNCTION void impossible_leaf(void) {
  void *volatile *record = __builtin_frame_address(0), **above = record[0], *saved = record[1];
  record[0] = above[0];
  record[1] = above[1];
  SPIN();
  record[0] = above;
  record[1] = saved;
}
FUNCTION void unlinked(void) { CALL(impossible_leaf()); }
FUNCTION void impossible(void) { CALL(unlinked()); }

FUNCTION void deep_leaf(void) { SPIN(); }
FUNCTION void descend(int depth) { CALL(depth ? descend(depth - 1) : deep_leaf()); }
FUNCTION void deep(void) { CALL(descend(199)); }

FUNCTION void untouched_leaf(void) { SPIN(); }
FUNCTION void untouched(void) {
  char buffer[1 << 20];
  __asm__ volatile("" ::"r"(buffer));
  CALL(untouched_leaf());
}

/* None has a frame. One has no unwind rules, and the others have wrong ones. */
void ruleless_leaf(void), misruled_leaf(void), misruled_caller(void);
ASSEMBLY(ruleless_leaf, "push %rbp; xor %ebp, %ebp;" LOOP "pop %rbp; ret");
ASSEMBLY(misruled_leaf, WITH_RULES("push $0x12345;" LOOP "pop %rax; ret"));
ASSEMBLY(misruled_caller, WITH_RULES("push $0x12345; call stranded_leaf; pop %rax; ret"));
FUNCTION void stranded_leaf(void) { SPIN(); }
FUNCTION void ruleless(void) { CALL(ruleless_leaf()); }
FUNCTION void misruled(void) {
  CALL(misruled_leaf());
  CALL(misruled_caller());
}

/* It keeps a frame and has no rules, so it also serves as a JIT compiler's output. */
void trampoline(void (*)(void));
ASSEMBLY(trampoline, "push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret");
FUNCTION void assembly_leaf(void) { SPIN(); }
FUNCTION void assembly(void) { CALL(trampoline(assembly_leaf)); }

FUNCTION void jit_leaf(void) { SPIN(); }
FUNCTION void jit(void) {
  void (*code)(void (*)(void)) = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(code, trampoline, 16);
  CALL(code(jit_leaf));
}

int main(int count, char **names) {
#define CASE(name) \
  if (!strcmp(names[at], #name)) name()
  for (int at = 1; at < count; at++) {
    CASE(zeros);
    CASE(junk);
    CASE(stale);
    CASE(cycle);
    CASE(impossible);
    CASE(deep);
    CASE(untouched);
    CASE(ruleless);
    CASE(misruled);
    CASE(assembly);
    CASE(jit);
  }
}
