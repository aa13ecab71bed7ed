/** Decides where to set probes in order to see every call of a function whole. */
import { basename } from "node:path";
import type { Address } from "../../../util/address.ts";
import { InputError, type Warn } from "../../../util/errors.ts";
import { remember } from "../../../util/memo.ts";
import { counted, shellWord } from "../../../util/text.ts";
import { type Instance, isPart, isReadable, type SourceLine, type ValueType } from "../probe/model.ts";
import { cfaAt } from "../probe/places.ts";
import type { Target } from "../probe/target.ts";
import type { Point } from "./calls.ts";
import { Flow, returnsAfter } from "./flow.ts";

export interface Watch {
  name: string;
  points: Point[];
  lines: SourceLine[];
  parameters: Map<string, ValueType>;
  /** Absent when there is no result that a probe can read. */
  result?: ValueType;
}

const MAX_POINTS = 20_000;
const MAX_LISTED = 8;

function listed(names: string[]): string {
  const distinct = [...new Set(names)];
  const more = distinct.length > MAX_LISTED ? ` and ${distinct.length - MAX_LISTED} more` : "";
  return distinct.slice(0, MAX_LISTED).map(shellWord).join(", ") + more;
}

function bodiesToWatch(instances: Instance[], warn: Warn): Instance[] {
  const { name, language } = instances[0];
  const bodies = instances.filter((instance) => !instance.inlined && !isPart(instance));
  const copies = instances.flatMap(({ inlined }) => inlined ?? []);
  const hosts = listed(copies.map((copy) => copy.host));
  if (language === "go")
    throw new InputError("Go moves stacks and goroutines between threads, so its calls cannot be followed");
  if (bodies.length === 0) {
    throw new InputError(
      `${name} is only ever inlined, so it has no return value to test; watch one of its callers, which shows its lines too: ${hosts}`,
    );
  }
  if (new Set(bodies.map((body) => `${body.name} ${body.declared?.file} ${body.declared?.line}`)).size > 1) {
    const names = new Set(bodies.map((body) => body.name));
    const choices = names.size > 1 ? [...names] : bodies.map((body) => `${body.declared?.file}:${body.name}`);
    throw new InputError(`several functions have that name; give one of: ${listed(choices)}`);
  }
  if (copies.length)
    warn(`${name} is also inlined in ${counted(copies.length, "place")}, where it makes no call to show: ${hosts}`);
  return bodies;
}

class Planner {
  readonly lines: SourceLine[] = [];
  readonly points = new Map<Address | string, Point>();
  /** The lines that have a statement where no probe can be. */
  readonly unseen = new Set<SourceLine>();
  private readonly lineIndexes = new Map<string, number>();

  constructor(private readonly target: Target) {}

  addBody(body: Instance): void {
    const flow = new Flow(this.target.code, body.ranges, body.entry.address);
    const entry = this.atEdge(body.entry.address);
    entry.entry = flow.loopsToEntry ? "loops" : "always";
    entry.parameters = body.entry.parameters.filter(isReadable);
    const late = body.afterPrologue?.parameters
      .filter(isReadable)
      .filter(({ name }) => !entry.parameters.some((one) => one.name === name));
    if (body.afterPrologue && late?.length) this.inFrame(body.afterPrologue.address, true).parameters.push(...late);
    const { kprobes } = this.target;
    const obstacle = kprobes?.obstacleAt(entry.address);
    if (obstacle) throw new InputError(`${body.name} cannot be probed: ${obstacle}`);
    if (flow.probeableFrom(entry.address, kprobes) !== entry.address)
      throw new InputError(`the kernel cannot probe the first instruction of ${body.name}`);
    this.addStatements(body, flow);
    // Boot rewrites the kernel's returns, and nothing there unwinds past a return probe.
    if (kprobes) this.addReturnProbe(body);
    else this.addExits(body, flow);
  }

  addStatements(body: Instance, flow: Flow): void {
    for (const { address, file, line } of body.statements) {
      // A part starts on the function's first line again.
      if (isPart(body) && address === body.entry.address && line === body.declared?.line) continue;
      const probed = flow.probeableFrom(address, this.target.kprobes);
      const index = remember(this.lineIndexes, `${line} ${file}`, () => this.lines.push({ file, line }) - 1);
      if (probed !== undefined) this.inFrame(probed, !isPart(body)).lines.push(index);
      else this.unseen.add(this.lines[index]);
    }
  }

  /** The kernel's return probe replaces the return address, which would stop an exception from passing. */
  private addExits(body: Instance, flow: Flow): void {
    for (const address of flow.returns) this.atEdge(address).exit = "own";
    if (flow.tailCalls.length && body.language === "c") this.addReturnProbe(body);
    else
      for (const address of returnsAfter(this.target.code, flow.tailCalls)) this.atEdge(address).exit ??= "elsewhere";
  }

  private addReturnProbe(body: Instance): void {
    const { sp, pushedByCall } = this.target.arch;
    const frame = { register: sp, offset: -pushedByCall, exact: true };
    const { address } = body.entry;
    this.points.set(`return ${address}`, { address, exit: "trampoline", lines: [], parameters: [], frame });
  }

  /** At an entry or a return, the stack pointer itself names the call. */
  private atEdge(address: Address): Point {
    return Object.assign(this.inFrame(address, true), {
      frame: { register: this.target.arch.sp, offset: 0, exact: true },
    });
  }

  private inFrame(address: Address, ownFrame: boolean): Point {
    return remember(this.points, address, () => {
      const { probes, sp, pushedByCall } = this.target.arch;
      const cfa = ownFrame ? cfaAt(this.target.code.tables, address) : undefined;
      const frame =
        cfa && probes.names[cfa.register]
          ? { register: cfa.register, offset: cfa.offset - pushedByCall, exact: true }
          : { register: sp, offset: 0, exact: false };
      return { address, lines: [], parameters: [], frame };
    });
  }
}

function resultOf(target: Target, bodies: Instance[], warn: Warn): ValueType | undefined {
  const type = bodies[0].returnType;
  if (!type || type.kind === "other" || type.size > target.elf.wordSize) return undefined;
  const changed = bodies.find((body) => body.customCall);
  if (changed)
    warn(
      `the compiler may have changed how ${changed.symbol ?? changed.name} is called; if no caller uses its result, ret is meaningless`,
    );
  return { ...type, holdsErrors: target.isKernel && (type.kind === "signed" || type.size === 8) };
}

export function planWatch(target: Target, instances: Instance[], maxKernelProbes: number, warn: Warn): Watch {
  const bodies = bodiesToWatch(instances, warn);
  const planner = new Planner(target);
  for (const body of bodies) planner.addBody(body);
  for (const part of instances.filter(isPart))
    planner.addStatements(part, new Flow(target.code, part.ranges, part.entry.address));
  const points = [...planner.points.values()];
  const { name } = bodies[0];
  const limit = target.isKernel ? maxKernelProbes : MAX_POINTS;
  if (points.length > limit) {
    const cure = target.isKernel ? "; --max-probes raises it" : "";
    throw new InputError(`${name} needs ${counted(points.length, "probe")}, and the limit is ${limit}${cure}`);
  }
  const unseen = [...planner.unseen].map(({ file, line }) => `${basename(file)}:${line}`);
  if (unseen.length)
    warn(
      `these lines start with an instruction that the kernel cannot probe, so they may run unseen: ${listed(unseen)}`,
    );
  const parameters = new Map(bodies.flatMap((body) => body.entry.parameters.map(({ name, type }) => [name, type])));
  return { name, points, lines: planner.lines, parameters, result: resultOf(target, bodies, warn) };
}
