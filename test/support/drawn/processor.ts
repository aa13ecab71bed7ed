/** Runs an assembled program as far as a drawn stack says, so that chains and copies come from real stack memory. */
const [RBX, RBP] = [3, 6];
const STACK_BYTES = 1 << 17;
/** In a `ucontext_t`, by word. */
const Context = { rbp: 15, rbx: 16, rsp: 20, rip: 21, words: 40 };
const RED_ZONE = 128;

/** One thread's registers, by DWARF number, and its stack. */
class Processor {
  registers = { [RBX]: 0, [RBP]: 0 };
  memory = Buffer.alloc(STACK_BYTES);
  pc = 0;

  constructor(top) {
    this.bottom = top - STACK_BYTES;
    this.sp = top - 64;
  }

  set(register, value) {
    this.registers[register] = value;
  }

  reserve(bytes) {
    this.sp -= Number(bytes);
  }

  push(value) {
    this.sp -= 8;
    this.write(this.sp, value);
  }

  leave() {
    this.sp = this.registers[RBP] + 8;
    this.set(RBP, this.read(this.registers[RBP]));
  }

  write(address, value) {
    this.memory.writeBigUInt64LE(BigInt(value), address - this.bottom);
  }

  read(address) {
    const at = address - this.bottom;
    return at >= 0 && at + 8 <= STACK_BYTES ? Number(this.memory.readBigUInt64LE(at)) : undefined;
  }

  takeSignal() {
    const { sp, pc, registers } = this;
    this.reserve(RED_ZONE + 8 * Context.words);
    const saved = { rbp: registers[RBP], rbx: registers[RBX], rsp: sp, rip: pc };
    for (const [name, value] of Object.entries(saved)) this.write(this.sp + 8 * Context[name], value);
  }

  /** As the kernel follows the frame pointer. */
  walk(limit) {
    const chain = [this.pc];
    for (let fp = this.registers[RBP]; chain.length < limit && this.read(fp + 8) !== undefined; fp = this.read(fp)) {
      chain.push(this.read(fp + 8));
    }
    return chain;
  }

  copy(bytes) {
    return this.memory.subarray(this.sp - this.bottom).subarray(0, bytes);
  }
}

/** `name`, then `#2` for its second call or `@3` for an offset, then `=5` for what it keeps in rbx. */
function parseFrame(functions, word) {
  const [, name, call, offset, value] = /^(.+?)(?:#(\d+))?(?:@(\d+))?(?:=(\w+))?$/.exec(word);
  if (!functions.has(name)) throw new Error(`no such function: ${name}`);
  return { routine: functions.get(name), call, offset, value: Number(value ?? 0) };
}

function leadsTo(functions, name, callee, seen = []) {
  if (name === callee.name) return true;
  const jumps = seen.includes(name) ? [] : functions.get(name).steps.filter(({ to, isCall }) => to && !isCall);
  return jumps.some(({ to }) => leadsTo(functions, to, callee, [...seen, name]));
}

/** Where a frame is: a caller just after the call that fits best, and a leaf at its work. */
function addressIn(functions, { routine, call, offset }, callee) {
  if (offset) return routine.start + Number(offset);
  if (!callee) return routine.steps.find(({ isWork }) => isWork).start;
  const calls = routine.steps.filter(({ isCall }) => isCall);
  const fitting = calls.find(({ to }) => to && leadsTo(functions, to, callee)) ?? calls.find(({ to }) => !to);
  return (call ? calls[call - 1] : (fitting ?? calls[0]))?.end ?? routine.start;
}

/** The processor at a true stack, given leaf first. The frame after `sigreturn` is one that a signal interrupted. */
export function runTo({ functions }, words, top) {
  const cpu = new Processor(top);
  const frames = words.map((word) => parseFrame(functions, word)).reverse();
  const isSignalReturn = (frame) => frame?.routine.name === "sigreturn";
  for (const [index, frame] of frames.entries()) {
    const next = frames[index + 1];
    if (isSignalReturn(frame)) cpu.takeSignal();
    else if (index > 0) cpu.push(cpu.pc);
    cpu.pc = addressIn(functions, frame, isSignalReturn(next) ? undefined : next?.routine);
    for (const { end, run } of frame.routine.steps) if (end <= cpu.pc) run?.(cpu, frame.value);
  }
  return cpu;
}

/** A chain's addresses as written, true or not. A number stands for itself. */
export function addressesOf({ functions }, words) {
  const frames = words.map((word) => (/^\d/.test(word) ? undefined : parseFrame(functions, word)));
  return frames.map((frame, index) => {
    const callee = index === 0 ? undefined : (frames[index - 1]?.routine ?? {});
    return frame ? addressIn(functions, frame, callee) : Number(words[index]);
  });
}
