/* Each case spins in a function of its own name, so that a test can pick out its samples. */
#ifdef __clang__
#define FUNCTION __attribute__((noinline, used))
#else
#define FUNCTION __attribute__((noipa))
#endif

/* Ten milliseconds or more: each multiplication waits for the one before. */
#define TURNS 12000000
#define SPIN_USING(operand)                                                           \
  do {                                                                                \
    int turns = TURNS, product = 3;                                                   \
    __asm__ volatile("1: imul %1, %1; dec %0; jnz 1b" : "+c"(turns), "+a"(product)    \
                     : "d"(operand) : "memory");                                      \
  } while (0)

/* Asking for the frame's address makes even a leaf set one up. */
#define SPIN() SPIN_USING(__builtin_frame_address(0))
#define SPIN_FRAMELESS() SPIN_USING(0)

/* A call that stays a call. */
#define CALL(call)                     \
  do {                                 \
    call;                              \
    __asm__ volatile("" ::: "memory"); \
  } while (0)
