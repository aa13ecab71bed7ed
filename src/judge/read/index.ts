import type { Input } from "../../import/open.ts";
import { PERF_DATA } from "./perf-data.ts";
import type { Reader } from "./reader.ts";
import { TEXT } from "./text.ts";

const READERS: Reader[] = [PERF_DATA];

/** Whatever no other reader recognises is tried as text, which says why it is refused. */
export function readerFor(input: Input): Reader {
  return READERS.find((reader) => reader.recognises(input)) ?? TEXT;
}
