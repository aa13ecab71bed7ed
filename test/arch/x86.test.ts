import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { I386, X86_64 } from "../../src/binary/arch/x86/x86.ts";
import { fromHex, readElf, systemLibrary } from "../cfi/support.ts";
import { run, scratchFolder } from "../support/tools.ts";
import { buildWithLibrary } from "../verify/support.ts";
import { codeOf, kindName } from "./support.ts";

const folder = scratchFolder();

function disassemble(path, ...flags) {
  const lines = run("objdump", ["-dw", ...flags, path]).matchAll(
    /^ *(\w+):\t([\w ]+?) *\t(?:(?:bnd|notrack|repz|addr32|data16|rex\.W) )*(\S+) *(.*)$/gm,
  );
  return Array.from(lines, ([, address, bytes, mnemonic, operands]) => {
    const start = fromHex(address);
    return { start, end: start + (bytes.length + 1) / 3, mnemonic, operands };
  });
}

const isCall = ({ mnemonic }) => mnemonic === "call";

/** A direct target, or the slot that objdump works out for an operand relative to rip. */
function destinationOf({ operands }) {
  const [, target] = /^([\da-f]+) </.exec(operands) ?? [];
  const [, slot] = /^\*.*\(%rip\) +# (\w+)/.exec(operands) ?? [];
  return target ? `to ${target}` : slot ? `through ${slot}` : "";
}

function certainDestination({ target, slot, certain }) {
  if (!certain || (target ?? slot) === undefined) return "";
  return target === undefined ? `through ${slot.toString(16)}` : `to ${target.toString(16)}`;
}

function flowOf({ mnemonic }) {
  if (/^(j(?!mp)|loop)/.test(mnemonic)) return "Branch";
  return { call: "Call", jmp: "Jump", ret: "Return" }[mnemonic];
}

const firstDifferences = (ours, theirs) => {
  const only = (list, others, mark) =>
    list
      .filter((line) => !others.has(line))
      .slice(0, 5)
      .map((line) => mark + line);
  return [...only(ours, new Set(theirs), "ours: "), ...only(theirs, new Set(ours), "objdump: ")];
};

describe.each(["-m64", "-m32"])("the C library's code (%s), against objdump", (width) => {
  let code: ReturnType<typeof codeOf>;
  let instructions: ReturnType<typeof disassemble>;
  beforeAll(() => {
    const path = systemLibrary("libc.so.6", width);
    code = codeOf(path);
    instructions = disassemble(path, "-j", ".text");
  });

  test("a scan finds every call, jump, branch and return, and where it goes", () => {
    const { address, size } = code.elf.section(".text");
    const line = (start, end, flow, to) => `${start.toString(16)}+${end - start} ${flow} ${to}`;
    const ours = code.arch.scan(code.range(address, size)).flatMap((op) => {
      const flow = kindName(op.kind).replace("Table", "");
      return /^(Call|Jump|Branch|Return)$/.test(flow) ? [line(op.start, op.end, flow, certainDestination(op))] : [];
    });
    const theirs = instructions.filter(flowOf).map((one) => line(one.start, one.end, flowOf(one), destinationOf(one)));
    expect(firstDifferences(ours, theirs)).toEqual([]);
    expect(theirs.length).toBeGreaterThan(30_000);
  });

  test("every return address follows its call", () => {
    const calls = instructions.filter(isCall);
    const theirs = calls.map((call) => `${call.end.toString(16)} ${destinationOf(call)}`);
    const ours = calls.map(({ end }) => {
      const call = code.callEndingAt(end);
      return `${end.toString(16)} ${call ? certainDestination(call) : "no call"}`;
    });
    expect(firstDifferences(ours, theirs)).toEqual([]);
  });

  test("under one other instruction in 500 looks like a call from its end", () => {
    const others = instructions.filter((one) => !isCall(one));
    expect(others.filter(({ end }) => code.callEndingAt(end)).length).toBeLessThan(others.length / 500);
  });
});

describe("PLT stubs, against objdump", () => {
  test.each([
    "gcc -Wl,-z,lazy",
    "gcc -Wl,-z,now",
    "gcc -fcf-protection -Wl,-z,ibtplt",
    "gcc -fuse-ld=gold",
    "clang -fuse-ld=lld",
    "clang -fuse-ld=lld -fcf-protection -Wl,-z,force-ibt",
    "gcc -m32",
    "gcc -m32 -fno-pie -no-pie",
    "gcc -m32 -fcf-protection -Wl,-z,ibtplt",
    "clang -m32 -fuse-ld=lld",
  ])("are named in a program from %s", (command) => {
    const path = buildWithLibrary(folder, "stubs", "core-healthy.c", command);
    const { stubs } = codeOf(path);
    const labels = [...run("objdump", ["-d", path]).matchAll(/^(\w+) <(\w+)@plt>:$/gm)];
    expect(labels.length).toBeGreaterThan(10);
    for (const [, address, name] of labels) {
      const inside = fromHex(address) + 5;
      expect([stubs.at(inside)?.start, stubs.name(inside)]).toEqual([fromHex(address), name]);
    }
  });

  test.each(["gcc -static", "gcc -static -m32", "clang -static -fuse-ld=lld"])(
    "lead to ifunc slots in %s",
    (command) => {
      const path = buildWithLibrary(folder, "static", "core-healthy.c", command);
      const { stubs } = codeOf(path);
      const slots = [...run("readelf", ["-rW", path]).matchAll(/^(\w+) .*_IRELATIVE/gm)].map(([, slot]) =>
        fromHex(slot),
      );
      expect(slots.length).toBeGreaterThan(5);
      expect([...stubs.all()].map((stub) => stub.slot).sort()).toEqual(slots.sort());
    },
  );
});

describe("what an instruction does to the frame pointer and the flow", () => {
  function kindsOf(arch, source) {
    writeFileSync(join(folder, "snippet.s"), `${source}\n`);
    run("as", [`--${8 * arch.wordSize}`, "-o", "snippet.o", "snippet.s"], { cwd: folder });
    const elf = readElf(join(folder, "snippet.o"));
    const ops = arch.scan({ bytes: elf.sectionBytes(elf.section(".text")), address: 0x1000, gotBase: 0x8000 });
    return ops.map(({ kind }) => kindName(kind)).join(" ");
  }

  test.each([
    ["push %rbp; mov %rsp,%rbp; pop %rbp; ret", "SetFrame PopFrame Return"],
    ["endbr64; push %rbp; xor %eax,%eax; mov %rsp,%rbp; leave; repz ret", "SetFrame PopFrame Return"],
    ["push %rbp; push %rbx; mov %rsp,%rbp", "ClobberFrame"],
    ["push %rbp; sub $8,%rsp; mov %rsp,%rbp", "ClobberFrame"],
    ["push %rbp; mov %rsp,%r13; pop %r13", ""],
    ["mov %rbp,16(%rsp); lea 16(%rsp),%rbp; mov 16(%rsp),%rbp", "SetFrame LoadFrame"],
    ["xor %ebp,%ebp; sete %bpl; movq %xmm0,%rbp", "ClobberFrame ClobberFrame ClobberFrame"],
    ["cmp $1,%rbp; test %ebp,%ebp; div %rbp; mov $1,%ch; mov %rax,8(%rbp)", ""],
    ["bt $3,%ebp; bt %eax,%ebp", ""],
    ["mov %rbp,-16(%rsp); lea -16(%rsp),%rbp; mov 0(%rbp),%rbp", "SetFrame"],
    ["mov 8(%rbp),%rbp; mov 0(%r13),%rbp", "ClobberFrame ClobberFrame"],
    ["xchg %rbp,%rax", "ClobberFrame"],
    ["xchg %rbp,%rbx", "ClobberFrame"],
    ["xchg %rbx,%rbp", "ClobberFrame"],
    ["xchg %rbp,(%rdi)", "ClobberFrame"],
    ["lock xadd %ebp,(%rdi)", "ClobberFrame"],
    ["mulx %rcx,%rbp,%rax", "ClobberFrame"],
    ["movslq (%rdx,%rax,4),%rax; add %rdx,%rax; jmp *%rax", "TableJump"],
    ["notrack jmp *%rax; jmp *0x400000(,%rax,8)", "TableJump TableJump"],
    ["mov (%rdi),%rax; jmp *%rax; jmp *8(%rax)", "Jump Jump"],
    ["syscall; ud2; hlt; int3", "SystemCall Trap Trap Trap"],
  ])("%s", (source, kinds) => {
    expect(kindsOf(X86_64, source)).toBe(kinds);
  });

  test.each([
    ["push %ebp; mov %esp,%ebp; inc %eax; pop %ebp; ret $4", "SetFrame PopFrame Return"],
    ["inc %ebp", "ClobberFrame"],
    ["int $0x80; sysenter; call *%gs:0x10", "SystemCall SystemCall SystemCall Call"],
  ])("i386: %s", (source, kinds) => {
    expect(kindsOf(I386, source)).toBe(kinds);
  });
});

test("an address is in the middle of an instruction only if the code before it decodes", () => {
  const midInstruction = (hex) => {
    const code = { bytes: Buffer.from(hex, "hex"), address: 0x1000, gotBase: 0 };
    return [...code.bytes.keys()].filter((at) => X86_64.isMidInstruction(code, 0x1000 + at));
  };
  // push %rbp; mov %rsp,%rbp; xor %eax,%eax; ret
  expect(midInstruction("554889e531c0c3")).toEqual([2, 3, 5]);
  // The second byte is no instruction in 64-bit code.
  expect(midInstruction("55064889e5c3")).toEqual([]);
});
