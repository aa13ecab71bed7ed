/* Stands in for a kernel that walks frame pointers. It is linked and read, and never run. */
#define KEPT __attribute__((noinline, used))

#ifdef MODULE
long leaf(long), only_caller(long), in_another_module(long);
const char version[] __attribute__((section(".modinfo"))) = "name=small_module\0vermagic=" MODULE " SMP";

KEPT __attribute__((section(".init.text"))) long module_start(long value) { return leaf(value) + 1; }
KEPT __attribute__((section(".text.unlikely"))) long module_rare(long value) { return leaf(value) + 2; }
KEPT long module_work(long value) { return only_caller(value) + module_rare(value) + in_another_module(value); }
#else
long (*volatile operation)(long);
volatile long count;

KEPT long leaf(long value) { return count += value; }
KEPT long other_leaf(long value) { return count -= value; }
KEPT long only_caller(long value) { return leaf(value) + 1; }
KEPT long twice(long value) { return leaf(leaf(value)) + 2; }
KEPT long forwards(long value) { return only_caller(value + 3); }
KEPT long rival(long value) { return leaf(value) + other_leaf(value); }
KEPT long either(long value) { return value ? only_caller(value) : rival(value); }
KEPT long pointed_at(long value) { return leaf(value) + 4; }
KEPT long handler(long value) { return count + other_leaf(value); }
KEPT long dispatch(long value) {
  return only_caller(value) + twice(value) + forwards(value) + either(value) + operation(value);
}
KEPT __attribute__((section(".init.text"))) long start_kernel(void) { return dispatch(5) + 6; }

#ifdef __aarch64__
#define CALL "bl"
#define SYSTEM_CALL "el0t_64_sync"
#define INTERRUPT "el1h_64_irq"
#define BOOT "__primary_switched"
#else
#define CALL "call"
#define SYSTEM_CALL "entry_SYSCALL_64_after_hwframe"
#define INTERRUPT "asm_common_interrupt"
#define BOOT "common_startup_64"
#endif

#define STUB(name, callee) ".globl " name "\n" name ": " CALL " " callee "\nret\n"

__asm__(".text\n" STUB(BOOT, "start_kernel") ".globl __entry_text_start\n__entry_text_start: nop\n"
        STUB(SYSTEM_CALL, "dispatch") STUB(INTERRUPT, "handler") ".globl __entry_text_end\n__entry_text_end: nop\n");
#endif

#if defined TABLES && defined __x86_64__
#ifdef MODULE
#define FIRST "module_work"
#define SECOND "module_rare"
#else
#define FIRST "leaf"
#define SECOND "dispatch"
#endif
#define TABLE(name, entries) ".pushsection " name ", \"a\"\n" entries "\n.popsection\n"

/* Entries in the tables by which a kernel unwinds, patches and guards its code. */
__asm__(TABLE(".orc_unwind_ip", ".long " FIRST " - .\n.long " SECOND " - .")
        TABLE(".orc_unwind", ".short 8, 0, 0x205, 16, -16, 0x214")
        TABLE(".altinstructions", ".long " SECOND " - .\n.long " FIRST " - .\n.long 0\n.byte 5, 5")
        TABLE("__jump_table", ".long " SECOND " + 1 - .\n.long 0, 0, 0")
        TABLE("__mcount_loc", ".quad " FIRST ", " SECOND)
        TABLE("_kprobe_blacklist", ".quad " SECOND " + 1"));
#endif
