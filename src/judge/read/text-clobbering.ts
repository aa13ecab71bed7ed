import { SiteKind, type Sites } from "../../binary/code/sites.ts";
import type { FrameTable } from "../../binary/frames.ts";
import { GAP } from "../../import/text/printed.ts";
import type { Draft } from "../verify/judgement.ts";

const MMAP = /^(?:_*(?:GI_+)?mmap(?:2|64)?|\w*sys(?:32)?_mmap\w*|\w+_mmap_pgoff)(?:@|$)/i;
const FAST_32_BIT_ENTRY = /fast_syscall_32|sysenter|sysret32|SYSCALL_compat|ia32_cstar/i;
const ANY_32_BIT_ENTRY = /int80|ia32_|syscall_32|sys32_|^syscall_call$/i;
const SHOWS_64_BITS = /syscall_64|system_call_fastpath|__x64_|^el0|x86_64|aarch64|lib64/i;
/** Old 32-bit kernels map their system-call gate at a fixed address. */
const [GATE_START, GATE_END] = [0xffffe000, 0xfffff000];

/** i386 passes a sixth argument in ebp, and its fast system calls use that register whatever the arguments. */
export function isClobbered(stack: Draft, frames: FrameTable, sites: Sites): boolean {
  const { firstUser, soundLength } = stack;
  const first = stack.frames[firstUser];
  const names = stack.frames.slice(0, soundLength).map((frame) => frames.printed.get(frame)?.symbol ?? "");
  const last = sites.of(stack.frames[soundLength - 1]);
  const isAlone = soundLength === firstUser + 1 || sites.of(first).isJunk;
  if (last.kind === SiteKind.Code || last.image.module.path === GAP) return false;
  const leaf = frames.hasAddress(first) ? frames.offset(first) : Number.NaN;
  const end = frames.hasAddress(last.frame) ? frames.offset(last.frame) : Number.NaN;
  if ([isAlone ? leaf : 0, end].some((address) => address >= GATE_START && address < GATE_END)) return true;
  if (leaf >= 2 ** 32 || [...names, last.image.module.path].some((name) => SHOWS_64_BITS.test(name))) return false;
  const has = (pattern: RegExp): boolean => names.some((name) => pattern.test(name));
  if (soundLength <= firstUser + 2 && MMAP.test(names[soundLength - 1])) return true;
  return isAlone && (has(FAST_32_BIT_ENTRY) || (has(ANY_32_BIT_ENTRY) && has(MMAP)));
}
