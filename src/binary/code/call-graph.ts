import { lazy, remember } from "../../util/memo.ts";
import { type Destination, type Op, OpKind } from "../arch/arch.ts";
import type { SlotValue } from "../formats/got.ts";
import type { Program } from "../frames.ts";
import type { Binaries } from "./binaries.ts";
import { endsBlock } from "./frame-state.ts";
import { type Code, isTailJump, type Routine } from "./routine.ts";
import { wasWritable } from "./writable.ts";

/** Routines that control may arrive in. `open`: others are possible too, through a pointer or code not at hand. */
export interface Reach {
  readonly routines: ReadonlySet<Routine>;
  readonly open: boolean;
}

/** A way out of a routine that leaves no return address. `op` is undefined where it runs off its end. */
export interface Exit {
  readonly op: Op | undefined;
  readonly to: Reach;
}

export const ANYWHERE: Reach = { routines: new Set(), open: true };
const MAX_REACH = 300;

/** Where one program's calls and jumps lead. Only the routines that a question touches are decoded. */
export class CallGraph {
  private readonly definitions = new Map<string, Reach>();
  private readonly exitsOf = new Map<Routine, Exit[]>();
  private readonly reachOf = new Map<Routine, Reach>();

  constructor(
    readonly program: Program,
    readonly binaries: Binaries,
  ) {}

  /** The program's binaries, as far as they are at hand. */
  codes(): Code[] {
    return [...new Set(this.program.images.flatMap(({ module }) => this.binaries.of(module).code ?? []))];
  }

  /** Whether the program mapped a file that is not. */
  readonly lacksCode = lazy((): boolean =>
    this.program.images.some(({ module }) => module.kind === "file" && !this.binaries.of(module).code),
  );

  /** Whether a patch may have sent any of the routine's calls and jumps elsewhere, or added one. */
  mayBePatched(routine: Routine): boolean {
    return this.writableImages().some(
      (image) => this.binaries.of(image.module).code === routine.code && wasWritable(image, routine),
    );
  }

  private readonly writableImages = lazy(() => this.program.images.filter(({ writable }) => writable));

  /** The routines that one instruction lands in. */
  targets(code: Code, { target, slot, certain }: Destination): Reach {
    const value = slot === undefined ? undefined : code.got.slot(slot);
    const found = target !== undefined ? only(code.routineAt(target)) : value ? this.contents(code, value) : ANYWHERE;
    return certain || found.open ? found : { routines: found.routines, open: true };
  }

  /** The routines that can be running when a call has not yet returned, and has made no call of its own. */
  callees(code: Code, call: Destination): Reach {
    const { routines, open } = this.targets(code, call);
    return union(
      [...routines].map((routine) => this.reach(routine)),
      open,
    );
  }

  /** Whether a call lands in a routine, at once or by a PLT stub. Unlike `callees`, this decodes no function. */
  landsIn(code: Code, call: Destination, routine: Routine): boolean {
    for (const target of this.targets(code, call).routines) {
      if (target === routine || (target.isStub && this.exits(target)[0].to.routines.has(routine))) return true;
    }
    return false;
  }

  /** A routine and all that it can jump to: PLT targets, tail calls and cold parts. */
  reach(entered: Routine): Reach {
    return remember(this.reachOf, entered, () => {
      const routines = new Set([entered]);
      let open = false;
      for (const routine of routines) {
        if (routines.size > MAX_REACH) return { routines, open: true };
        open ||= this.mayBePatched(routine);
        for (const { to } of this.exits(routine)) {
          open ||= to.open;
          for (const next of to.routines) routines.add(next);
        }
      }
      return { routines, open };
    });
  }

  exits(routine: Routine): Exit[] {
    return remember(this.exitsOf, routine, () => {
      const { code } = routine;
      if (routine.isStub) {
        const slot = routine.slot;
        return [{ op: undefined, to: this.targets(code, { target: undefined, slot, certain: true }) }];
      }
      const exits: Exit[] = [];
      const contains = (address: number): boolean => routine.contains(address);
      for (const op of routine.ops) {
        const isRetpoline = routine.isLocalCall(op) && op.target !== op.end;
        if (isRetpoline) exits.push({ op, to: ANYWHERE });
        else if (isTailJump(code, op, contains)) exits.push({ op, to: this.targets(code, op) });
      }
      if (runsOffItsEnd(routine)) {
        const next = code.routineAt(routine.end) ?? code.routineAt(Math.ceil(routine.end / 16) * 16);
        exits.push({ op: undefined, to: only(next) });
      }
      return exits;
    });
  }

  definitionsOf(name: string): Reach {
    return remember(this.definitions, name, () => this.define(name));
  }

  private contents(code: Code, value: SlotValue): Reach {
    if (value.kind === "symbol") return this.definitionsOf(value.name);
    return value.kind === "ifunc" ? choicesOf(code, value.address) : only(code.routineAt(value.address));
  }

  /** Every definition counts: versions and interposition decide between them only at run time. */
  private define(name: string): Reach {
    const found = this.program.images.flatMap(({ module }) => {
      const { code } = this.binaries.of(module);
      const symbols = code?.exported(name) ?? [];
      return code
        ? symbols.map(({ ifunc, address }) => (ifunc ? choicesOf(code, address) : only(code.routineAt(address))))
        : [];
    });
    return union(found, found.length === 0);
  }
}

/** One graph for each program, since the same library calls different code in different programs. */
export class CallGraphs {
  private readonly graphs = new Map<Program, CallGraph>();

  constructor(private readonly binaries: Binaries) {}

  of(program: Program): CallGraph {
    return remember(this.graphs, program, () => new CallGraph(program, this.binaries));
  }
}

function only(routine: Routine | undefined): Reach {
  return routine ? { routines: new Set([routine]), open: false } : ANYWHERE;
}

function union(parts: Reach[], open: boolean): Reach {
  if (parts.length === 1 && (parts[0].open || !open)) return parts[0];
  return {
    routines: new Set(parts.flatMap((part) => [...part.routines])),
    open: open || parts.some((part) => part.open),
  };
}

/** An ifunc resolver returns one of the functions whose address it takes, unless it calls out to find one. */
function choicesOf(code: Code, resolverAddress: number): Reach {
  const resolver = code.routineAt(resolverAddress);
  const routines = new Set<Routine>();
  for (const { kind, target } of resolver?.ops ?? []) {
    const choice = kind === OpKind.TakeAddress && target !== undefined && code.isCode(target) && code.routineAt(target);
    if (choice) routines.add(choice);
  }
  return { routines, open: routines.size < 2 };
}

/** Assembly does, as `__memcpy_chk` runs into `memcpy`. A last call is one that never returns. */
function runsOffItsEnd({ ops, end }: Routine): boolean {
  const last = ops.findLast((op) => endsBlock(op) || op.kind === OpKind.Call || op.kind === OpKind.Branch);
  return !last || (last.kind === OpKind.Branch && end - last.end < 16);
}
