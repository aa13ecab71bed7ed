/** The source maps of JavaScript files, which lead from generated code back to what its author wrote. */
import { fileURLToPath, pathToFileURL } from "node:url";
import type { TraceMap } from "@jridgewell/trace-mapping";
import { lazy, remember } from "../../util/memo.ts";
import type { MappedScript, SourceMaps } from "../runtimes/memory/reader.ts";
import { mappedScriptOf, pathOf } from "../runtimes/node/names.ts";

/** It takes 10 ms to load, and most recordings have no script. */
const library = lazy(() => require("@jridgewell/trace-mapping") as typeof import("@jridgewell/trace-mapping"));

/** Undefined if there is no such file, or it may not be the one that the program had. */
export type ReadFile = (path: string) => Buffer | undefined;

export class SourceMapFiles implements SourceMaps {
  private readonly scripts = new Map<string, MappedScript>();
  private readonly maps = new Map<string, TraceMap | undefined>();

  /** `scriptsFrom`: whether they are added as the process has them, or have to be read from their files. */
  constructor(
    private readonly read: ReadFile,
    private readonly scriptsFrom: "memory" | "files",
  ) {}

  add(script: MappedScript): void {
    this.scripts.set(script.file, script);
    this.maps.delete(script.file);
  }

  originalOf(file: string, line: number, column: number): ReturnType<SourceMaps["originalOf"]> {
    const map = remember(this.maps, file, () => this.load(file));
    if (!map || line < 1 || column < 1) return undefined;
    const { LEAST_UPPER_BOUND, originalPositionFor } = library();
    const wanted = { line, column: column - 1 };
    // A line's first mapping may come after its indentation.
    const found = [wanted, { ...wanted, bias: LEAST_UPPER_BOUND as typeof LEAST_UPPER_BOUND }]
      .map((needle) => originalPositionFor(map, needle))
      .find(({ source }) => source !== null);
    return found?.source ? { file: pathOf(found.source), line: found.line, column: found.column + 1 } : undefined;
  }

  private onDisk(file: string): MappedScript | undefined {
    return file.startsWith("/") ? mappedScriptOf(file, this.read(file)?.toString() ?? "") : undefined;
  }

  /** Only from the script itself or from a file, never from the network. */
  private load(file: string): TraceMap | undefined {
    const { url, digest } = (this.scriptsFrom === "files" ? this.onDisk(file) : this.scripts.get(file)) ?? {};
    if (url === undefined) return undefined;
    const inline = /^data:[^,]*;base64,(.*)/s.exec(url)?.[1];
    // A service runs on while its files are built again, and their maps then describe other code.
    if (!inline && this.scriptsFrom === "memory" && this.onDisk(file)?.digest !== digest) return undefined;
    const { FlattenMap, originalPositionFor } = library();
    try {
      const script = pathToFileURL(file);
      const place = inline ? script : new URL(url, script);
      const json = inline ? Buffer.from(inline, "base64") : this.read(fileURLToPath(place));
      const map = json && new FlattenMap(json.toString(), place.href);
      // Its mappings are decoded on first use.
      if (map) originalPositionFor(map, { line: 1, column: 0 });
      return map;
    } catch {
      // Without its map, a script's own lines are still true.
      return undefined;
    }
  }
}
