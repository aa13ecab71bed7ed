/** Defines a watch's points as uprobe events, and reads their hits back. */
import { stringAt } from "../../binary/cursor.ts";
import type { SampleRecord } from "../../input/records.ts";
import { hex, readAddress } from "../../util/address.ts";
import { InputError } from "../../util/errors.ts";
import { remember } from "../../util/memo.ts";
import { fetchOf, stringFetch } from "../probe/fetch.ts";
import type { Target } from "../probe/target.ts";
import type { Argument, Hit, Point } from "./calls.ts";
import type { ProbeGroup } from "./probe-group.ts";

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

export class ProbeEvents {
  private readonly layouts = new Map<string, Map<string, number>>();
  private readonly layoutOfPoint: Map<string, number>[];

  /** `path` names the binary to the kernel. */
  constructor(
    private readonly group: ProbeGroup,
    target: Target,
    path: string,
    private readonly points: Point[],
  ) {
    this.layoutOfPoint = points.map((point, index) => {
      const event = eventOf(point, index);
      const offset = target.elf.offsetOfAddress(point.address);
      if (offset === undefined)
        throw new InputError(
          `${target.path} holds no code at ${hex(point.address)}; give the binary, not its debug file`,
        );
      const place = `${point.exit === "trampoline" ? "r" : "p"}:${group.name}/${event} ${path}:${hex(offset)}`;
      const refusal = group.define([place, ...fetchesOf(target, point, index)].join(" "));
      if (refusal)
        throw new InputError(
          `the kernel refused a uprobe at ${hex(point.address)} (${refusal}); why needs Linux 5.4 or later`,
        );
      return remember(this.layouts, event, () => group.fieldOffsets(event));
    });
  }

  /** As perf names them. */
  names(): string[] {
    return [...this.layouts.keys()].map((event) => `${this.group.name}:${event}`);
  }

  /** `eventName` is perf's name for the sample's event. */
  decode({ view, rawAt, pid, tid }: SampleRecord, eventName: string): Hit {
    const pointAt = this.layouts.get(eventName.slice(this.group.name.length + 1))?.get("point") ?? Number.NaN;
    const index = view.getUint32(rawAt + pointAt, true);
    const [point, layout] = [this.points[index], this.layoutOfPoint[index]];
    const at = (field: string): number => rawAt + (layout.get(field) ?? 0);
    const argument = (position: number): Argument => {
      const bits = view.getBigUint64(at(`value${position}`), true);
      // A string's field holds its offset and its length, which is 0 if it could not be read.
      const [offset, length] = layout.has(`text${position}`)
        ? [0, 2].map((half) => view.getUint16(at(`text${position}`) + half, true))
        : [];
      return {
        bits,
        text: length ? stringAt(new Uint8Array(view.buffer, view.byteOffset + rawAt + offset, length), 0) : undefined,
      };
    };
    return {
      point,
      pid,
      tid,
      frame: readAddress(view, at("frame")),
      returnAddress: view.getUint32(at("caller"), true),
      result: view.getBigUint64(at("result"), true),
      arguments: point.parameters.map(({ name }, position) => [name, argument(position)]),
    };
  }
}
