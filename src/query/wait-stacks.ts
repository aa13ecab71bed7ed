/** What the stack of a wait or of a wake-up says: whose code it is, which system call, and which interrupt. */

import { judgedFramesOf } from "../profile/frames.ts";
import { Position, type Profile } from "../profile/profile.ts";
import { remember } from "../util/memo.ts";
import { isUnnamed } from "./counted-stacks.ts";
import { functionsAt, homeOf, type Showing } from "./shown-frames.ts";

export interface NamedFrame {
  /** Its row among the profile's functions. */
  id: number;
  function: string;
  module: string;
  /** `module` is its script. */
  interpreted?: true;
}

export interface StackReading {
  /** Innermost first, without the code that calls `main`. */
  user: NamedFrame[];
  kernel: string[];
  /** The innermost of `user` that is the program's own, or -1 if there are none at all. */
  own: number;
  syscall: string | null;
}

/** The C and C++ libraries, whose functions only pass a wait on to the kernel. */
const SYSTEM_LIBRARY = /(^|\/)(lib(c|pthread|rt|dl|anl|stdc\+\+|c\+\+|gcc_s|gomp|omp)[.-][^/]*|ld-[^/]*|\[vdso\d*\])$/;
/** The same when they are linked in, and other languages' standard libraries. */
const SYSTEM_FUNCTION = new RegExp(
  `^(${[
    "__|_IO_|_dl_|pthread_|lll_|futex_|do_futex|sem_(timed|clock)?wait|sem_post|(mtx|cnd|thrd)_|new_do_write",
    "(syscall|p?(read|write)v?(64)?|recv(from|m?msg)?|send(to|m?msg)?|p?poll|p?select|epoll_p?wait2?|accept4?|connect)$",
    "((clock_)?nanosleep|u?sleep|pause|sig(timed)?wait|sigsuspend|wait(4|id|pid)?|f(data)?sync|flock|fcntl(64)?|kill)$",
    "<?(std|core|alloc|boost::(thread|condition_variable)|parking_lot(_core)?)::",
    String.raw`(runtime|syscall|sync|os|time|net|(internal|runtime)/[\w/]+)\.`,
    String.raw`(java\.(lang|util\.concurrent|io|nio|net)|jdk\.internal|sun\.nio)[./]`,
  ].join("|")})`,
);
/** Python's modules for waiting. */
const SYSTEM_SCRIPT = /\/python[\d.]+\/(threading|queue|selectors|socket|ssl|subprocess)\.py$/;
const SYSCALL = /^(?:__(?:x64|ia32|arm64|do|se)_(?:compat_)?sys|ksys|sys)_(\w+)/;
const PAGE_FAULT = /^(asm_exc_page_fault|exc_page_fault|do_page_fault|handle_mm_fault|do_mem_abort)$/;

export function isSystemFrame({ function: name, module }: Omit<NamedFrame, "id">): boolean {
  return SYSTEM_LIBRARY.test(module) || SYSTEM_SCRIPT.test(module) || SYSTEM_FUNCTION.test(name);
}

/** Gives a function that reads each stack once. */
export function stackReader(profile: Profile, showing: Showing): (stack: number) => StackReading {
  const known = new Map<number, StackReading>();
  return (stack) => remember(known, stack, () => read(profile, stack, showing));
}

function read(profile: Profile, stack: number, showing: Showing): StackReading {
  const { position } = profile.judgedFrames;
  const [user, kernel]: [NamedFrame[], string[]] = [[], []];
  for (const judged of judgedFramesOf(profile, stack)) {
    if (position[judged] & Position.StartUp) continue;
    for (const { id, name } of functionsAt(profile, judged, showing)) {
      if (position[judged] & Position.Kernel) kernel.push(name);
      else
        user.push({
          id,
          function: name,
          module: homeOf(profile, id),
          ...(profile.functions.script[id] !== 0 && { interpreted: true }),
        });
    }
  }
  const tests: ((frame: NamedFrame) => boolean)[] = [
    (frame) => frame.interpreted === true && !isSystemFrame(frame),
    (frame) => !isSystemFrame(frame) && !isUnnamed(frame),
    (frame) => !isSystemFrame(frame),
    (frame) => !isUnnamed(frame),
    () => true,
  ];
  const own = tests.map((test) => user.findIndex(test)).find((at) => at >= 0) ?? -1;
  const call = kernel.map((name) => SYSCALL.exec(name)?.[1]).findLast(Boolean);
  return { user, kernel, own, syscall: call ?? (kernel.some((name) => PAGE_FAULT.test(name)) ? "page fault" : null) };
}

/** Code that an interrupt or a kernel thread entered. Soft interrupts also run inside system calls, as loopback sends do. */
const INTERRUPT =
  /^((asm_)?(sysvec_\w+|common_interrupt)|el\dt?h?_(64_)?irq|_*irq_exit(_rcu)?|do_IRQ|apic_timer_interrupt|run_ksoftirqd)$/;
const SOURCES = [
  ["timer", /^(hrtimer_(wakeup|interrupt|run_queues)|__hrtimer_run_queues|process_timeout|run_timer_softirq)$/],
  ["network", /^(net_rx_action|tcp_v[46]_rcv|udp_rcv|sock_def_readable)$/],
  ["disk", /^(bio_endio|blk_\w+|folio_end_\w+)$/],
] as const;
export type Source = (typeof SOURCES)[number][0] | "device";

/** Undefined if the thread that was running woke the other itself. */
export function interruptIn({ kernel }: StackReading): Source | undefined {
  const entry = kernel.findIndex((name) => INTERRUPT.test(name));
  if (entry < 0) return undefined;
  const inner = kernel.slice(0, entry);
  return SOURCES.find(([, pattern]) => inner.some((name) => pattern.test(name)))?.[0] ?? "device";
}

/** What alone ends such a sleep, short of a signal. */
export function onlySourceFor({ kernel }: StackReading, syscall: string | null): Source | undefined {
  if (syscall?.includes("nanosleep")) return "timer";
  return kernel.some((name) => /^io_schedule/.test(name)) ? "disk" : undefined;
}
