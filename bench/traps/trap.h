/* What the traps share. Each is a legitimate program whose samples have a tempting, wrong explanation. */
#ifdef __clang__
#define FUNCTION __attribute__((noinline, used))
#else
#define FUNCTION __attribute__((noipa))
#endif
#define FRAMELESS FUNCTION __attribute__((optimize("omit-frame-pointer")))

static volatile long sink;
/* About a tenth of a second of work. */
#define LONG 60000000
#define SPIN(turns) for (long turn = 0; turn < (turns); turn++) sink += turn
/* Keeps a call from becoming a jump. */
#define CALL(call) do { call; sink++; } while (0)
