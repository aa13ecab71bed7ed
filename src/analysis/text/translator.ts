import { SegmentType } from "../../binary/elf.ts";
import { isLibc } from "../../code/sites.ts";
import { ELIDED, type PrintedFrame } from "../../input/text/printed.ts";
import { type FrameId, type Image, Program, Role } from "../../profile/frames.ts";
import type { Module } from "../../profile/module.ts";
import { NO_STACK, type StackId, Step } from "../../profile/stacks.ts";
import { Ending, type TraceId } from "../../profile/traces.ts";
import { Column } from "../../util/column.ts";
import { remember } from "../../util/memo.ts";
import { TupleTable } from "../../util/tuple-table.ts";
import type { Workspace } from "../workspace.ts";
import type { Collector } from "./collector.ts";
import { type Convention, findConventions } from "./conventions.ts";
import { InlineGroups } from "./inline-groups.ts";
import { TextModules } from "./modules.ts";
import { type Place, Placement } from "./placement.ts";
import { type Group, TextFrames } from "./text-frames.ts";

const IN_KERNEL: Convention = { unwound: false, callers: "exact", marksInlined: false };
const SIGNAL_RETURN_BYTES = 12;

/** The second pass over text: turns the stacks as printed into the profile's traces, and adds the samples. */
export class Translator {
  readonly frames: TextFrames;
  readonly conventions: Convention[];
  private readonly modules: TextModules;
  private readonly placement: Placement;
  private readonly groups: InlineGroups;
  private readonly programIds = new Map<Program, number>();
  /** Frames by (innermost line, outermost line, all else that they depend on). */
  private readonly frameKeys = new TupleTable();
  private readonly knownFrames = new Column(Int32Array);
  /** By (chain, program): the trace plus one. */
  private readonly traceKeys = new TupleTable();
  private readonly knownTraces = new Column(Int32Array);

  constructor(
    private readonly workspace: Workspace,
    private readonly collector: Collector,
  ) {
    const { profile } = workspace;
    this.modules = new TextModules(profile);
    this.placement = new Placement(workspace, collector, this.modules);
    this.conventions = findConventions(profile.info.events, collector, this.modules, this.placement);
    this.groups = new InlineGroups(workspace, this.placement);
    this.frames = new TextFrames(profile, this.modules);
  }

  addSamples(): void {
    const programs = this.programsOfTasks();
    const hasBiases = this.placement.places.some(({ bias }) => bias !== 0);
    for (const row of this.collector.log.rows()) {
      const chain = row.trace;
      row.trace = chain < 0 ? ~chain : this.traceOf(chain, programs[row.task]);
      if (chain >= 0 && hasBiases) this.noteBiases(chain, row.task, programs[row.task]);
      this.workspace.profile.addSample(row);
    }
  }

  /** Without mapping lines, a task's program is the executable that its stacks pass through. */
  private programsOfTasks(): Program[] {
    const { stacks, chains, lines, log, processes } = this.collector;
    const executables = new Set(this.placement.places.filter(isExecutable));
    const byStack: (Module | undefined)[] = new Array(stacks.size);
    for (let stack = 0; stack < stacks.size; stack++) {
      const line = stacks.frame(stack) > 0 ? lines.get(stacks.frame(stack)) : undefined;
      const place = line?.module === undefined ? undefined : this.placement.of(line);
      const outer = stacks.parent(stack) === NO_STACK ? undefined : byStack[stacks.parent(stack)];
      byStack[stack] = outer ?? (place && executables.has(place) ? place.module : undefined);
    }
    const byTask: (Module | undefined)[] = new Array(processes.length);
    for (const { task, trace } of log.rows()) if (trace >= 0) byTask[task] ??= byStack[chains.first(trace)];
    const programs = new Map<Module, Program>();
    const programOf = (executable: Module): Program => this.frames.imageOf(executable, new Program(), 0).program;
    const unknown = this.modules.ofUser(undefined, false);
    return processes.map(({ program }, task) => program ?? remember(programs, byTask[task] ?? unknown, programOf));
  }

  /** Where run-time addresses were printed, they are shown again. */
  private noteBiases(chain: number, task: number, program: Program): void {
    const { stacks, chains, lines, processes } = this.collector;
    const known = this.traceKeys.size;
    if (this.traceKeys.intern(chain, task, 1) < known) return;
    const biases: Map<Image, number> = processes[task].biases;
    for (let at = chains.first(chain); at !== NO_STACK; at = stacks.parent(at)) {
      const place = stacks.frame(at) > 0 ? this.placement.of(lines.get(stacks.frame(at))) : undefined;
      if (place?.bias) remember(biases, this.frames.imageOf(place.module, program, 0), () => place.bias);
    }
  }

  private traceOf(chain: number, program: Program): TraceId {
    const programId = remember(this.programIds, program, () => this.programIds.size);
    const key = this.traceKeys.intern(chain, programId, 0);
    if (this.knownTraces.get(key) === 0) this.knownTraces.set(key, this.translate(chain, program, programId) + 1);
    return this.knownTraces.get(key) - 1;
  }

  private translate(chain: number, program: Program, programId: number): TraceId {
    const { chains, stacks, lines: table } = this.collector;
    const lines: PrintedFrame[] = [];
    for (let at = chains.first(chain); at !== NO_STACK; at = stacks.parent(at)) lines.push(table.get(stacks.frame(at)));
    const event = chains.second(chain);
    const convention = this.conventions[event];
    const split = this.modules.kernelLength(lines);
    const stackOf = (part: PrintedFrame[], how: Convention): StackId =>
      this.grouped(part, how).reduceRight(
        (callers, group) =>
          this.workspace.profile.stacks.push(
            callers,
            this.frameOf(group, program, programId),
            this.stepOf(event, how, group),
          ),
        NO_STACK,
      );
    const kernel = stackOf(lines.slice(0, split), IN_KERNEL);
    const user = stackOf(lines.slice(split), convention);
    const asMade = convention.unwound ? Ending.Given : Ending.Walked;
    // perf prints nothing for a chain that it finds corrupt.
    const wasDropped = lines.length === 0 && this.workspace.profile.info.events[event].userStacks !== "none";
    const ending =
      !chains.third(chain) && !wasDropped ? Ending.NotRecorded : lines.at(-1) === ELIDED ? Ending.Elided : asMade;
    return this.workspace.profile.traces.intern(event, kernel, user, ending);
  }

  private stepOf(event: number, convention: Convention, { role, inKernel }: Group): Step {
    if (convention.unwound) return Step.Given;
    const mayBeAtEntry = role === Role.Instruction && !inKernel;
    return mayBeAtEntry && this.workspace.profile.info.events[event].name.includes("probe")
      ? Step.WalkFromProbe
      : Step.Walk;
  }

  private grouped(lines: PrintedFrame[], convention: Convention): Group[] {
    const inKernel = convention === IN_KERNEL;
    const groups: Group[] = [];
    let role: Role = Role.Instruction;
    for (let start = 0; start < lines.length; ) {
      const length = this.groups.lengthAt(lines, start, role === Role.Instruction, convention);
      const part = lines.slice(start, start + length);
      const line = part[length - 1];
      const isCaller: boolean = role === Role.Return;
      const place = inKernel || (isCaller && convention.callers === "call") ? undefined : this.placeOf(part);
      const signalShift: number | undefined =
        isCaller && convention.unwound ? this.shiftToSignalReturn(line) : undefined;
      const shift = signalShift ?? Number(isCaller && convention.callers === "minus-one");
      groups.push({ lines: part, inKernel, role, shift, place });
      // An unwinder goes on from a signal frame to the interrupted instruction; and a gap may hide the kernel's frames only.
      if (line !== ELIDED) role = signalShift === undefined ? Role.Return : Role.Instruction;
      start += length;
    }
    return groups;
  }

  private placeOf(lines: PrintedFrame[]): Place | undefined {
    const line = lines[lines.length - 1];
    return line.slot < 0 ? undefined : this.placement.of(line);
  }

  /** libdw leaves the address of the signal trampoline as it is, and libunwind subtracts one. */
  private shiftToSignalReturn(line: PrintedFrame): number | undefined {
    return remember(this.signalShifts, line.slot, () => {
      const { code, address = 0 } = this.placement.codeAt(line) ?? {};
      return [0, 1].find((shift) => code?.arch.isSignalReturn(code.range(address + shift, SIGNAL_RETURN_BYTES).bytes));
    });
  }

  private readonly signalShifts = new Map<number, number | undefined>();

  private frameOf(group: Group, program: Program, programId: number): FrameId {
    const { lines, inKernel, role, shift, place } = group;
    const isUnique = lines[0].slot < 0 || (lines.length > 2 && !lines[0].hasAddress);
    if (isUnique) return this.frames.intern(group, program);
    const details =
      (programId << 12) | ((lines.length & 0xff) << 4) | (+inKernel << 3) | (+!place << 2) | (shift << 1) | role;
    const key = this.frameKeys.intern(lines[0].slot, lines[lines.length - 1].slot, details);
    if (this.knownFrames.get(key) === 0) this.knownFrames.set(key, this.frames.intern(group, program) + 1);
    return this.knownFrames.get(key) - 1;
  }
}

function isExecutable({ module, candidate: { elf } }: Place): boolean {
  if (module.kind !== "file" || isLibc(module.path)) return false;
  return elf.segments.some(({ type }) => type === SegmentType.Interpreter) || !/\.so\b/.test(module.path);
}
