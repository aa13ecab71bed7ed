/** Reads the fields that a probe fetched. */

import type { SampleRecord } from "../../../import/records.ts";
import { stringAt } from "../../../util/cursor.ts";
import type { Argument } from "./calls.ts";

/** By convention an argument is fetched as `valueN`, and the text that it points to as `textN`. */
export function argumentIn({ view, rawAt }: SampleRecord, layout: Map<string, number>, position: number): Argument {
  const bits = view.getBigUint64(rawAt + (layout.get(`value${position}`) ?? 0), true);
  const textAt = layout.get(`text${position}`);
  if (textAt === undefined) return { bits };
  // A string's field holds its offset and its length, which is 0 if it could not be read.
  const [offset, length] = [0, 2].map((half) => view.getUint16(rawAt + textAt + half, true));
  const bytes = new Uint8Array(view.buffer, view.byteOffset + rawAt + offset, length);
  return { bits, text: length ? stringAt(bytes, 0) : undefined };
}
