/* The program in test/fixtures/archive-v1.tar.gz. It has no C library, so that the archive holds only our own code. */
static volatile long sink;

static inline __attribute__((always_inline)) void step(long i) { sink += i % 7; }

static void spin(void) {
  for (long i = 0; i < 20000000; i++) step(i);
}

__attribute__((used)) static void run(void) { spin(); }

__asm__(".globl _start\n.type _start, @function\n_start:\n.cfi_startproc\n.cfi_undefined rip\n"
        "xor %ebp, %ebp\ncall run\nmov $60, %eax\nxor %edi, %edi\nsyscall\n.cfi_endproc\n.size _start, . - _start");
