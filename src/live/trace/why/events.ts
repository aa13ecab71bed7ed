/** Defines a watch's points as probe events, and reads their hits back. */
import { closeSync, openSync } from "node:fs";
import type { SampleRecord } from "../../../import/records.ts";
import { type Address, hex, readAddress } from "../../../util/address.ts";
import { InputError } from "../../../util/errors.ts";
import { remember } from "../../../util/memo.ts";
import { fetchOf, stringFetch } from "../probe/fetch.ts";
import type { Target } from "../probe/target.ts";
import type { Hit, Point } from "./calls.ts";
import { kernelReturnType, type ProbeGroup } from "./probe-group.ts";
import { argumentIn } from "./raw-fields.ts";
import type { Run, Session } from "./session.ts";
import type { Watch } from "./watch.ts";

/** The kernel takes tens of milliseconds to switch off each event, so points that fetch alike share one. */
function eventOf(point: Point, index: number): string {
  return point.exit === "trampoline" ? "returned" : point.parameters.length ? `arguments_${index}` : "reached";
}

function fetchesOf({ registers, elf }: Target, point: Point, index: number): string[] {
  const isEdge = point.entry || (point.exit && point.exit !== "trampoline");
  const parameters = point.parameters.flatMap((parameter, at) => {
    // Whatever lies beyond a narrower value is cut off later, by its type.
    const text = stringFetch(parameter, registers, elf.wordSize);
    return [`value${at}=${fetchOf(parameter.place, registers)}:u64`, ...(text ? [`text${at}=${text}`] : [])];
  });
  return [
    `point=\\${index}:u32`,
    `frame=%${registers.names[point.frame.register]}:u64`,
    `caller=${isEdge ? registers.returnAddress : "\\0"}:u32`,
    `result=%${registers.names[registers.result]}:u64`,
    ...parameters,
  ];
}

interface Definition {
  type: string;
  event: string;
  /** The place, and what to fetch there. */
  text: string;
}

/** `path` names a user program to the kernel. */
function placeOf({ elf, kprobes, module, path: ownPath }: Target, address: Address, path: string): string {
  const offset = elf.offsetOfAddress(address);
  if (offset === undefined)
    throw new InputError(`${ownPath} holds no code at ${hex(address)}; give the binary, not its debug file`);
  if (!kprobes) return `${path}:${hex(offset)}`;
  // Any loaded module may have a symbol of the same name as the kernel's function.
  return module ? `${module}:${kprobes.placeOf(address)}` : `${kprobes.placeOf(address, false)}`;
}

function definitionsAt(target: Target, points: Point[], path: string): Definition[] {
  const returnType = target.isKernel ? kernelReturnType() : "r";
  return points.map((point, index) => ({
    type: point.exit === "trampoline" ? returnType : "p",
    event: eventOf(point, index),
    text: [placeOf(target, point.address, path), ...fetchesOf(target, point, index)].join(" "),
  }));
}

export function definitionsOfWatch(target: Target, { points }: Watch): string[] {
  return definitionsAt(target, points, target.path).map(
    ({ type, event, text }) => `${type}:stackproof/${event} ${text}`,
  );
}

export class ProbeEvents {
  private readonly layouts = new Map<string, Map<string, number>>();

  private constructor(
    private readonly group: ProbeGroup,
    private readonly points: Point[],
  ) {}

  static async define(session: Session, target: Target, { points }: Watch, run: Run): Promise<ProbeEvents> {
    const events = new ProbeEvents(session.group, points);
    // The kernel's notation has no way to quote a path, but it follows this link.
    const binary = openSync(target.path, "r");
    try {
      for (const [index, { type, event, text }] of definitionsAt(target, points, `/proc/self/fd/${binary}`).entries()) {
        const refusal = await session.define(type, event, text);
        const { address, entry, exit } = points[index];
        const problem = `the kernel refused a probe at ${hex(address)} (${refusal})`;
        if (!refusal) remember(events.layouts, event, () => session.group.fieldOffsets(event));
        else if (target.isKernel && !entry && !exit) run.warn(`${problem}, so the lines there may run unseen`);
        else throw new InputError(`${problem}; why needs Linux 5.4 or later`);
      }
    } finally {
      closeSync(binary);
    }
    return events;
  }

  /** As perf names them. */
  names(): string[] {
    return [...this.layouts.keys()].map((event) => `${this.group.name}:${event}`);
  }

  /** `eventName` is perf's name for the sample's event. */
  decode(sample: SampleRecord, eventName: string): Hit {
    const { view, rawAt, pid, tid } = sample;
    const layout = this.layouts.get(eventName.slice(this.group.name.length + 1)) ?? new Map<string, number>();
    const at = (field: string): number => rawAt + (layout.get(field) ?? Number.NaN);
    const point = this.points[view.getUint32(at("point"), true)];
    return {
      point,
      pid,
      tid,
      frame: readAddress(view, at("frame")),
      returnAddress: view.getUint32(at("caller"), true),
      result: view.getBigUint64(at("result"), true),
      arguments: point.parameters.map(({ name }, position) => [name, argumentIn(sample, layout, position)]),
    };
  }
}
