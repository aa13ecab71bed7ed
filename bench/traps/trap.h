/* What the traps share. Each is a legitimate program whose samples have a tempting, wrong explanation. */
#ifdef __clang__
#define FUNCTION __attribute__((noinline, used))
#else
#define FUNCTION __attribute__((noipa))
#endif
#define FRAMELESS FUNCTION __attribute__((optimize("omit-frame-pointer")))

static volatile long sink;
/* About a twentieth of a second on any processor, since each multiplication waits for the one before. */
#define LONG 60000000
#define SPIN(turns) \
  for (unsigned long turn = (turns), product = 3; turn > 0; turn--) __asm__ volatile("" : "=r"(product) : "0"(product * product))
/* Keeps a call from becoming a jump. */
#define CALL(call) do { call; sink++; } while (0)
