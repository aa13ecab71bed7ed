/**
 * Assembles a drawn program: one function to a line, as `name: instruction, instruction`. Each function ends by
 * undoing its prologue and returning, unless its last instruction leaves it. A line `data: f g` stores addresses.
 */
import { u32 } from "../perf-data-writer.ts";

export const TEXT = 0x401000;
const ALIGNMENT = 16;
const [RBX, RBP, RIP] = [3, 6, 16];
const Cfa = { advance: 0x04, undefined: 0x07, register: 0x0d, offset: 0x0e, saved: 0x80 };

const uleb = (value) => (value < 128 ? [value] : [(value & 127) | 128, ...uleb(value >> 7)]);
const hex = (text) => [...Buffer.from(text, "hex")];

/**
 * Each gives its `bytes`, which end in the distance to `to` if there is one; the `unwind` rules that hold after it; and
 * what it does to the processor, for `run`. `frame` is the state of the function being assembled.
 */
const INSTRUCTIONS = {
  /** Keeps a frame pointer. */
  frame: (frame) => [push(frame, RBP), setFramePointer(frame)],
  /** Saves the frame pointer, and fills it with a number. */
  reuse: (frame, value = "1") => [
    push(frame, RBP),
    { bytes: [0xbd, ...u32(Number(value))], run: (cpu) => cpu.set(RBP, Number(value)) },
  ],
  /** Saves rbx, and fills it with the value that a stack gives as `name=value`. */
  save: (frame) => [push(frame, RBX), { bytes: hex("4889fb"), run: (cpu, value) => cpu.set(RBX, value) }],
  zero: () => [{ bytes: hex("31ed"), run: (cpu) => cpu.set(RBP, 0) }],
  reserve: (frame, size) => [
    { bytes: [...hex("4881ec"), ...u32(size)], unwind: grow(frame, Number(size)), run: (cpu) => cpu.reserve(size) },
  ],
  /** Where a sample falls. A function without one gets it after its prologue. */
  work: () => [{ bytes: [0x90], isWork: true }],
  /** `call *` goes through a pointer. */
  call: (_, to) => [to === "*" ? { bytes: hex("ff10"), isCall: true } : { bytes: [0xe8], to, isCall: true }],
  jump: (frame, to) => [...epilogue(frame), to === "*" ? { bytes: hex("ff20") } : { bytes: [0xe9], to }],
  /** A conditional jump with the frame in place, as to a `.cold` part. */
  branch: (_, to) => [{ bytes: hex("0f85"), to }],
  /** Takes a function's address, into the first argument or the third. */
  take: (_, to) => [{ bytes: hex("488d3d"), to }],
  spawn: (_, to) => [
    { bytes: hex("488d15"), to },
    { bytes: [0xe8], to: "pthread_create", isCall: true },
  ],
  syscall: () => [{ bytes: hex("0f05") }],
  sigreturn: () => [{ bytes: hex("48c7c00f0000000f05") }],
  trap: () => [{ bytes: hex("0f0b") }],
  /** Any other machine code, in hex. */
  bytes: (_, code) => [{ bytes: hex(code) }],
  /** Any other unwind rules, in hex. */
  rules: (_, rules) => [{ bytes: [], unwind: hex(rules) }],
  outermost: () => [{ bytes: [], unwind: [Cfa.undefined, RIP] }],
};
const PROLOGUE = /^(frame|reuse|save|zero|reserve|outermost|rules)\b/;
const LEAVES = /^(jump|trap|sigreturn)\b/;
/** These describe the function: it has no unwind entry, or its symbol has no size, or it has no symbol. */
const TRAITS = ["untabled", "unsized", "unnamed"];

function grow(frame, bytes) {
  frame.size += bytes;
  return frame.isFramed ? [] : [Cfa.offset, ...uleb(frame.size)];
}

function push(frame, register) {
  const unwind = [...grow(frame, 8), Cfa.saved | register, ...uleb(frame.size / 8)];
  frame.pushed.push(register);
  return { bytes: [register === RBP ? 0x55 : 0x53], unwind, run: (cpu) => cpu.push(cpu.registers[register]) };
}

function setFramePointer(frame) {
  frame.isFramed = true;
  return { bytes: hex("4889e5"), unwind: [Cfa.register, RBP], run: (cpu) => cpu.set(RBP, cpu.sp) };
}

function epilogue({ size, pushed, isFramed }) {
  const atEntry = [Cfa.register, 7, Cfa.offset, 8];
  if (isFramed) return [{ bytes: [0xc9], unwind: atEntry, run: (cpu) => cpu.leave() }];
  const reserved = size - 8 - 8 * pushed.length;
  const release = reserved ? [...hex("4881c4"), ...u32(reserved)] : [];
  const pops = pushed.toReversed().map((register) => (register === RBP ? 0x5d : 0x5b));
  return [{ bytes: [...release, ...pops], unwind: atEntry }];
}

function assembleFunction(name, words, parent) {
  const frame = { size: 8, pushed: [], isFramed: false };
  const expand = (line) => {
    const [mnemonic, operand] = line.split(" ");
    if (!INSTRUCTIONS[mnemonic]) throw new Error(`${name}: no such instruction: ${line}`);
    return INSTRUCTIONS[mnemonic](frame, operand);
  };
  const lines = words.filter((word) => !TRAITS.includes(word));
  const bodyAt = lines.findIndex((line) => !PROLOGUE.test(line));
  const prologue = lines.splice(0, bodyAt < 0 ? lines.length : bodyAt);
  const hasWork = lines.includes("work") || lines[0] === "sigreturn";
  // A cold part runs in its function's frame, so it has that prologue's effects and none of its code.
  const inherited = (parent?.prologue ?? []).flatMap(expand).map((step) => ({ ...step, bytes: [] }));
  const steps = [...inherited, ...[...prologue, ...(hasWork ? [] : ["work"]), ...lines].flatMap(expand)];
  if (!LEAVES.test(lines.at(-1) ?? "")) steps.push(...epilogue(frame), { bytes: [0xc3] });
  return { name, prologue, steps, ...Object.fromEntries(TRAITS.map((trait) => [trait, words.includes(trait)])) };
}

function place(functions) {
  let address = TEXT;
  for (const routine of functions.values()) {
    routine.start = address;
    for (const step of routine.steps) {
      step.start = address;
      address += step.bytes.length + (step.to ? 4 : 0);
      step.end = address;
    }
    routine.end = address;
    address = (address + ALIGNMENT) & -ALIGNMENT;
  }
  return address;
}

/** The functions by name, each with its `steps` and `unwind` rules; the `text`; and the addresses in `data`. */
export function assemble(drawing) {
  const functions = new Map();
  const stored = [];
  for (const line of drawing.split("\n").filter((line) => line.trim())) {
    const [name, body] = line.split(/:(?!:)(.*)/).map((part) => part.trim());
    const words = body.split(/\s*,\s*/).filter(Boolean);
    if (name === "data") stored.push(...body.split(/\s+/));
    else functions.set(name, assembleFunction(name, words, functions.get(name.match(/(.*)\.cold$/)?.[1])));
  }
  const text = Buffer.alloc(place(functions) - TEXT, 0xcc);
  const addressOf = (name) => {
    if (!functions.has(name)) throw new Error(`no such function: ${name}`);
    return functions.get(name).start;
  };
  for (const routine of functions.values()) {
    let described = routine.start;
    routine.unwind = [];
    for (const { start, end, bytes, to, unwind } of routine.steps) {
      text.set([...bytes, ...(to ? u32(addressOf(to) - end) : [])], start - TEXT);
      if (!unwind?.length) continue;
      routine.unwind.push(...(end > described ? [Cfa.advance, ...u32(end - described)] : []), ...unwind);
      described = end;
    }
  }
  return { functions, text, data: stored.map(addressOf) };
}
