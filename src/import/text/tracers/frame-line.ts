/** A frame as bpftrace and bcc print it: an address, a name, an offset and a module, each of which may be left out. */
import { remember } from "../../../util/memo.ts";
import { ELIDED, hexHalves, type PrintedFrame, printedFrame, UNKNOWN } from "../printed.ts";

const INDEX = /^#\d+ +/;
const BUILD_ID = /^([0-9a-f]{32,40})[ +](?:0x)?([0-9a-f]{1,16})$/;
/** No name starts with a digit, and none is a long word of hex digits with a digit in it. */
const ADDRESS = /^(?:0x|(?=\d|f{8}|(?=[0-9a-f]{6})[a-f]*\d))([0-9a-f]{1,16})(?:\s+|$)/;
const MODULE = /(?:^| )\(([/[].*?)(?:\+0x([0-9a-f]{1,16}))?\)$/;
const KERNEL_MODULE = /(?<=\+(?:0x)?[0-9a-f]{1,16}) \[([\w.+-]+)\]$/;
const SOURCE = /@([^@]*:\d{1,10})$/;
const OFFSET = /\+(0x[0-9a-f]{1,16}|\d{1,15})$/;
/** How flame graph tools, and bcc's `-a`, mark a kernel function. */
export const IN_KERNEL = "_[k]";
const INLINED = "[inlined] ";
/** Some versions of bcc print Python's bytes as they are. */
const BYTES = /^b'(.*)'$/;
const MOST_REMEMBERED = 1 << 18;

/** What stands for a binary that is known only by its build id. */
export const BUILD_ID_PATH = "/.build-id/";

export const withoutBytes = (text: string): string => text.replace(BYTES, "$1");

/** Gives equal lines the same object. */
export class FrameLines {
  private readonly frames = new Map<string, PrintedFrame>();
  private readonly inSpace = { kernel: new WeakMap<PrintedFrame, PrintedFrame>(), user: new WeakMap() };

  parse(line: string): PrintedFrame {
    if (this.frames.size === MOST_REMEMBERED) this.frames.clear();
    return remember(this.frames, line.trim().replace(INDEX, ""), parseFrame);
  }

  /** The same frames, known to be in one space. */
  placed(frames: PrintedFrame[], space: "kernel" | "user"): PrintedFrame[] {
    const known = this.inSpace[space];
    return frames.map((frame) => {
      if (frame !== ELIDED && !known.has(frame)) known.set(frame, printedFrame({ ...frame, [space]: true }));
      return known.get(frame) ?? ELIDED;
    });
  }
}

function parseFrame(line: string): PrintedFrame {
  if (/^\[Missed (?:User|Kernel) Stack\]$/.test(line)) return ELIDED;
  const [, buildId, offset] = BUILD_ID.exec(line) ?? [];
  if (buildId) return printedFrame({ ...hexHalves(offset), module: BUILD_ID_PATH + buildId });
  const isMarked = line.endsWith(IN_KERNEL);
  let rest = isMarked ? line.slice(0, -IN_KERNEL.length) : line;
  const take = (pattern: RegExp): (string | undefined)[] => {
    const found = pattern.exec(rest);
    if (found) rest = rest.slice(0, found.index) + rest.slice(found.index + found[0].length);
    return found ?? [];
  };
  const [, address] = take(ADDRESS);
  rest = withoutBytes(rest);
  const [, module, moduleOffset] = rest.endsWith(")") ? take(MODULE) : [];
  const [, source] = take(SOURCE);
  const [, owner] = take(KERNEL_MODULE);
  const [, symbolOffset] = take(OFFSET);
  const inlined = rest.startsWith(INLINED);
  const symbol = inlined ? rest.slice(INLINED.length) : rest;
  return printedFrame({
    ...(address && hexHalves(address)),
    // These tools also say `[unknown]` of an address that is in a module, but in none of its symbols.
    module: module === UNKNOWN ? undefined : module,
    moduleOffset: moduleOffset ? Number.parseInt(moduleOffset, 16) : undefined,
    symbol: /^(?:|\[unknown\]|0x[0-9a-f]+)$/.test(symbol) ? undefined : symbol,
    symbolOffset: symbolOffset ? Number(symbolOffset) : undefined,
    kernel: isMarked || owner === "kernel",
    raw: address !== undefined,
    inlined,
    source,
  });
}
