/** In text with no modules and no addresses, nothing else shows which frames are the kernel's. */

const ENTRY =
  "entry_(?:SYS|INT80)\\w+|asm_(?:exc|sysvec|common|int80)_\\w+|sysret32_\\w+|sysenter_\\w+|ia32_sys\\w+|" +
  "system_call\\w*|syscall_call|tracesys|(?:async_)?page_fault|apic_timer_interrupt|" +
  "el0t?_(?:64_|32_)?(?:sync|irq|svc)\\w*|_*ret_fast_syscall|do_syscall_64|syscall_trace_(?:enter|entry|leave)|" +
  "stub_(?:execve|clone|fork)|common_interrupt|retint_\\w+";
const ROOT = "ret_from_\\w+|\\w+_startup_64\\w*|__\\w+_switched|kthread|start_(?:kernel|secondary)|cpu_startup_entry";
const INNER = "__(?:x64|arm64|ia32)_sys_\\w+|ksys_\\w+|__schedule|finish_task_switch[\\w.]*|bpf_prog_[0-9a-f]{16}\\w*";

export const KERNEL_NAME = new RegExp(`^(?:${ENTRY}|${ROOT}|${INNER})$`);
/** Where a kernel thread's stack ends, which has no user part. */
export const KERNEL_ROOT = new RegExp(`^(?:${ROOT})$`);
