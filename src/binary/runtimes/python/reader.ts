import type { Address } from "../../../util/address.ts";
import { unlessDamaged } from "../../../util/errors.ts";
import { expect, type Memory } from "../memory/memory.ts";
import type { MachineState, MemoryReader, RuntimeBinary } from "../memory/reader.ts";
import { CodeObjects, type PythonCode } from "./code-objects.ts";
import { KEPT_REGISTERS, layoutOf } from "./layout.ts";
import { type Evaluation, Threads } from "./threads.ts";

/** A thread's frames shortly after a sample. */
export interface PythonReading {
  /** The thread was asleep, so these are the sample's own frames. */
  isStill?: boolean;
  /** Those that are new since the last reading. */
  codes: PythonCode[];
  /** The ids of those that are gone. */
  freed: number[];
  /** The ids of the innermost functions, outermost first, and how many of them were still there a moment later. */
  secondLook: { ids: number[]; unchanged: number };
  /** Innermost first. `frames` has an address, a code's id and an offset for each frame, outermost first. */
  evaluations: { mark: Address; frames: number[] }[];
}

/** Frames that change under the reader make no sense, and the next try is likely to do better. */
const TRIES = 3;
/** A thread that runs no Python is looked for again after this many samples at most. */
const MAX_SEARCH_INTERVAL = 64;
const PUSHED_BYTES = 1024;
const MAX_POINTERS = 8;
const FRAMES_LOOKED_AT_AGAIN = 8;

interface Thread {
  state: Address;
  last: Evaluation[];
  /** Samples since it was last found. */
  misses: number;
}

export class PythonReader implements MemoryReader<PythonReading> {
  private readonly memory: Memory;
  private readonly runtime: Address;
  private readonly codes: CodeObjects;
  private readonly threads: Threads;
  private readonly byId = new Map<number, Thread>();

  constructor(binary: RuntimeBinary) {
    const layout = layoutOf(binary);
    expect(typeof layout !== "string");
    const [runtime, code, bytes, string] = ["_PyRuntime", "PyCode_Type", "PyBytes_Type", "PyUnicode_Type"].map(
      (name) => binary.symbol(name)?.address ?? 0,
    );
    this.memory = binary.memory;
    this.runtime = runtime;
    this.codes = new CodeObjects(this.memory, layout, { code, bytes, string });
    this.threads = new Threads(this.memory, layout, this.codes);
  }

  read(sample: MachineState, tid: number): PythonReading {
    const { stack } = sample;
    const thread = this.byId.get(tid) ?? { state: 0, last: [], misses: 0 };
    this.byId.set(tid, thread);
    const wasStill = sample.isStill?.();
    const found = this.evaluationsOf(thread.state, stack) ?? this.search(thread, stack) ?? [];
    const live = found.map((evaluation) => {
      const before = wasStill ? evaluation : thread.last.find(({ mark }) => mark === evaluation.mark);
      return unlessDamaged(() => this.threads.liveFrames(evaluation, before)) ?? [];
    });
    const evaluations = live.map((frames, index) => ({
      mark: found[index].mark,
      frames: frames.flatMap(({ address, code, offset }) => [address, code.id, offset]),
    }));
    if (thread.state !== 0) this.findSampledCode(sample);
    const inner = live.slice(0, FRAMES_LOOKED_AT_AGAIN).reverse().flat().slice(-FRAMES_LOOKED_AT_AGAIN);
    const unchanged = unlessDamaged(() => this.threads.countUnchanged(inner)) ?? 0;
    thread.last = found;
    thread.misses = found.length > 0 ? 0 : thread.misses + 1;
    return {
      isStill: wasStill && sample.isStill?.(),
      codes: this.codes.untold.splice(0),
      freed: unlessDamaged(() => this.codes.findFreed()) ?? [],
      secondLook: { ids: inner.map(({ code }) => code.id), unchanged },
      evaluations: evaluations.filter(({ frames }) => frames.length > 0),
    };
  }

  /** The sampled function may never be caught running. Its instruction pointer is in a register, or was pushed lately. */
  private findSampledCode({ registers, stack }: MachineState): void {
    const pointers = new Set(KEPT_REGISTERS.map((register) => registers[register]).filter((value) => value % 16 !== 0));
    for (let at = stack.start; at < stack.start + PUSHED_BYTES && pointers.size < MAX_POINTERS; at += 8)
      if (stack.readWord(at) % 8 !== 0 && stack.readWord(at) % 2 === 0 && stack.readWord(at) > 1 << 22)
        pointers.add(stack.readWord(at));
    for (const pointer of pointers) if (pointer % 2 === 0) unlessDamaged(() => this.codes.around(pointer));
  }

  /** A state is the sampled thread's if its evaluator runs on that stack. That holds in any pid namespace. */
  private evaluationsOf(state: Address, { start, end }: MachineState["stack"]): Evaluation[] | undefined {
    for (let tries = 0; tries < TRIES && state !== 0; tries++) {
      this.memory.refresh();
      const found = unlessDamaged(() => this.threads.evaluations(state));
      if (found) return found.some(({ mark }) => mark >= start && mark < end) ? found : undefined;
    }
    return undefined;
  }

  private search(thread: Thread, stack: MachineState["stack"]): Evaluation[] | undefined {
    const { misses } = thread;
    if (misses % MAX_SEARCH_INTERVAL !== 0 && (misses & (misses - 1)) !== 0) return undefined;
    this.memory.refresh();
    const states = new Set(unlessDamaged(() => this.threads.states(this.runtime)));
    // The evaluator's callers keep the state at hand, so only those on the stack need be tried.
    for (let at = stack.start; at < stack.end && states.size > 0; at += 8) {
      const state = stack.readWord(at);
      const found = states.delete(state) ? this.evaluationsOf(state, stack) : undefined;
      if (!found) continue;
      thread.state = state;
      return found;
    }
    return undefined;
  }
}
