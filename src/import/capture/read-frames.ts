import { type FrameId, type Image, Program, type Role } from "../../binary/frames.ts";
import { RUNTIMES, readModulePathOf } from "../../binary/runtimes/index.ts";
import type { ReadFrame, SourceLine } from "../../binary/runtimes/memory/reader.ts";
import type { Runtime } from "../../binary/runtimes/runtime.ts";
import { remember } from "../../util/memo.ts";
import type { Capture } from "./capture.ts";

const KINDS: ReadFrame["kind"][] = ["function", "likely", "stub", "gap"];

function checkedLine({ name, file, line, definedAt, package: home }: SourceLine): SourceLine {
  const [text, number] = [
    (value?: string) => value && String(value),
    (value?: number) => Number(value) >>> 0 || undefined,
  ];
  const start = definedAt && { line: number(definedAt.line) ?? 0, column: number(definedAt.column) };
  return { name: String(name), file: text(file), line: number(line), definedAt: start, package: text(home) };
}

/** Frames that were read from a runtime's memory have no address, so all its processes share one module. */
export class ReadFrames {
  private readonly images = new Map<Runtime, Image>();
  private readonly byRole = [new WeakMap<ReadFrame, FrameId>(), new WeakMap<ReadFrame, FrameId>()];
  private readonly stored = new Map<number, [Runtime, ReadFrame]>();

  constructor(private readonly capture: Capture) {}

  intern(runtime: Runtime, read: ReadFrame, role: Role): FrameId {
    const known = this.byRole[role].get(read);
    if (known !== undefined) return known;
    const wording = { symbol: read.lines[read.lines.length - 1].name, read: { ...read, runtime: runtime.id } };
    const frame = this.capture.frames.internName(this.imageOf(runtime), role, wording);
    this.byRole[role].set(read, frame);
    return frame;
  }

  /** Takes the descriptions in a stored stack. Those that are damaged are left out. */
  learn(text: string): void {
    try {
      for (const [number, { runtime: id, kind, lines }] of JSON.parse(text)) {
        const runtime = RUNTIMES.find((each) => each.id === id);
        if (runtime && KINDS.includes(kind) && lines.length > 0)
          this.stored.set(number, [runtime, { kind, lines: lines.map(checkedLine) }]);
      }
    } catch (error) {
      if (!(error instanceof SyntaxError || error instanceof TypeError)) throw error;
    }
  }

  numbered(number: number, role: Role): FrameId | undefined {
    const known = this.stored.get(number);
    return known && this.intern(...known, role);
  }

  private imageOf(runtime: Runtime): Image {
    const { capture } = this;
    return remember(this.images, runtime, () =>
      capture.frames.addImage(capture.addModule({ kind: "jit", path: readModulePathOf(runtime) }), new Program()),
    );
  }
}
