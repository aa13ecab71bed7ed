import { bufferOf } from "../../binary/cursor.ts";
import type { Arch } from "../arch.ts";
import { format } from "./assembly.ts";
import { callsEnding, findReferences, stubSlot } from "./calls.ts";
import { scan } from "./scan.ts";

type Shared =
  "wordSize" | "linkRegister" | "perfPc" | "callsEnding" | "scan" | "findReferences" | "stubSlot" | "format";

function shared(wordSize: 4 | 8): Pick<Arch, Shared> {
  return {
    wordSize,
    linkRegister: undefined,
    perfPc: 8,
    callsEnding: (code) => callsEnding(code, wordSize),
    scan: (code) => scan(code, wordSize),
    findReferences: (code, targets) => findReferences(code, targets, wordSize),
    stubSlot: (code) => stubSlot(code, wordSize),
    format: (code) => format(code, wordSize),
  };
}

const startsWithAny =
  (...patterns: string[]) =>
  (bytes: Uint8Array): boolean =>
    patterns.some((pattern) => bufferOf(bytes).toString("hex").startsWith(pattern));

export const X86_64: Arch = {
  ...shared(8),
  name: "x86-64",
  registerNames: "rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip".split(" "),
  perfRegisters: [0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8],
  sp: 7,
  fp: 6,
  // mov $15,%rax (or %eax); syscall
  isSignalReturn: startsWithAny("48c7c00f0000000f05", "b80f0000000f05"),
  // The stack pointer is at a ucontext_t, whose registers start with r8.
  signalContext: (sp) => ({
    base: sp + 40,
    registerSlots: [13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7],
    pcSlot: 16,
  }),
};

export const I386: Arch = {
  ...shared(4),
  name: "i386",
  registerNames: "eax ecx edx ebx esp ebp esi edi eip".split(" "),
  perfRegisters: [0, 2, 3, 1, 7, 6, 4, 5, 8],
  sp: 4,
  fp: 5,
  // mov $173,%eax; int $0x80 for rt_sigreturn, and pop %eax; mov $119,%eax; int $0x80 for sigreturn
  isSignalReturn: startsWithAny("b8ad000000cd80", "58b877000000cd80"),
  signalContext(sp, readWord) {
    // A real-time frame holds the signal, pointers to a siginfo and a ucontext, then those two; the old one has only
    // the signal before its registers.
    const isRealTime = readWord(sp + 4) === sp + 12;
    return { base: isRealTime ? sp + 12 + 128 + 20 : sp + 4, registerSlots: [11, 10, 9, 8, 7, 6, 5, 4], pcSlot: 14 };
  },
};
