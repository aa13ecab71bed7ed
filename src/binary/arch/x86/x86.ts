import { bufferOf } from "../../../util/cursor.ts";
import type { Arch, CodeRange } from "../arch.ts";
import { disassemble } from "./assembly.ts";
import { callsEnding, listReferences, shortJumpsTo, stubSlot } from "./calls.ts";
import { Decoder } from "./decoder.ts";
import { stepsOf } from "./effects.ts";
import { Control } from "./opcodes.ts";
import { scan } from "./scan.ts";
import { stackEffects } from "./stack-effects.ts";

/** uprobes refuse the lock prefix and these segment prefixes, and some kernels misread VEX and EVEX instructions. */
const UNPROBEABLE_FIRST_BYTES = [0xf0, 0x26, 0x2e, 0x36, 0x3e, 0xc4, 0xc5, 0x62];
const USER_CODE_SELECTORS = [0x23, 0x73];

function shared(wordSize: 4 | 8, probeNames: string) {
  const bytesToSkip = ({ bytes }: CodeRange): number => {
    if (!UNPROBEABLE_FIRST_BYTES.includes(bytes[bytes[0] === 0x66 ? 1 : 0])) return 0;
    const decoder = new Decoder(bytes, wordSize);
    return decoder.next() && decoder.control === Control.Next ? decoder.end : Number.NaN;
  };
  return {
    wordSize,
    linkRegister: undefined,
    pushedByCall: wordSize,
    hasFrameRecordOnTop: true,
    hasFixedWidth: false,
    kernelCodeRange: 2 ** 31,
    signsPointers: false,
    stubSizes: [8],
    perfPc: 8,
    probes: { names: probeNames.split(" "), result: 0, returnAddress: "+0(%sp)", bytesToSkip },
    callsEnding: (code) => callsEnding(code, wordSize),
    isMidInstruction(code, address) {
      const decoder = new Decoder(code.bytes, wordSize);
      // What passes for a trap may be data or an instruction that we do not know, and the rest is then misread.
      while (code.address + decoder.end < address)
        if (!decoder.next() || decoder.control === Control.Trap) return false;
      return code.address + decoder.end > address;
    },
    scan: (code) => scan(code, wordSize),
    stackEffects: (code) => stackEffects(code, wordSize),
    listReferences: (code, top, note) => listReferences(code, top, note, wordSize),
    shortJumpsTo,
    // xor and sub in both encodings, and mov, each on ebp or rbp
    clearsFramePointer: (bytes) =>
      /^(48)?(3[13]ed|2[9b]ed|bd0{8}|c7c50{8})/.test(bufferOf(bytes).toString("hex", 0, 7)),
    stubSlot: (code) => stubSlot(code, wordSize),
    format: (code) => disassemble(code, wordSize, 1)[0]?.text ?? "",
    disassemble: async (code) => disassemble(code, wordSize),
  } satisfies Partial<Arch>;
}

const startsWithAny =
  (...patterns: string[]) =>
  (bytes: Uint8Array): boolean =>
    patterns.some((pattern) => bufferOf(bytes).toString("hex").startsWith(pattern));

export const X86_64: Arch = {
  ...shared(8, "ax dx cx bx si di bp sp r8 r9 r10 r11 r12 r13 r14 r15"),
  name: "x86-64",
  steps: stepsOf,
  registerNames: "rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip".split(" "),
  perfRegisters: [0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8],
  sp: 7,
  fp: 6,
  gateSaves: undefined,
  exceptionRegisters: { first: 0, second: 1, unrelated: 2 },
  // mov $15,%rax (or %eax); syscall
  isSignalReturn: startsWithAny("48c7c00f0000000f05", "b80f0000000f05"),
  // The stack pointer is at a ucontext_t, whose registers start with r8.
  signalContext: (sp) => ({
    base: sp + 40,
    registerSlots: [13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7],
    pcSlot: 16,
  }),
  confirmsSignalContext: () => false,
};

export const I386: Arch = {
  ...shared(4, "ax cx dx bx sp bp si di"),
  name: "i386",
  registerNames: "eax ecx edx ebx esp ebp esi edi eip".split(" "),
  perfRegisters: [0, 2, 3, 1, 7, 6, 4, 5, 8],
  sp: 4,
  fp: 5,
  // `__kernel_vsyscall` pushes ecx, edx and ebp.
  gateSaves: [1, 2, 5],
  exceptionRegisters: { first: 0, second: 2, unrelated: 1 },
  // mov $173,%eax; int $0x80 for rt_sigreturn, and pop %eax; mov $119,%eax; int $0x80 for sigreturn
  isSignalReturn: startsWithAny("b8ad000000cd80", "58b877000000cd80"),
  signalContext(sp, readWord) {
    // A real-time frame holds the signal, pointers to a siginfo and a ucontext, then those two; the old one has only
    // the signal before its registers.
    const isRealTime = readWord(sp + 4) === sp + 12;
    return { base: isRealTime ? sp + 12 + 128 + 20 : sp + 4, registerSlots: [11, 10, 9, 8, 7, 6, 5, 4], pcSlot: 14 };
  },
  confirmsSignalContext: ({ base, pcSlot }, _, readWord) =>
    USER_CODE_SELECTORS.includes(readWord(base + 4 * (pcSlot + 1)) & 0xffff),
};
