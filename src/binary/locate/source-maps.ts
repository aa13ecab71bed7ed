/** The source maps of JavaScript files, which lead from generated code back to what its author wrote. */
import { fileURLToPath, pathToFileURL } from "node:url";
import { FlattenMap, LEAST_UPPER_BOUND, originalPositionFor, type TraceMap } from "@jridgewell/trace-mapping";
import { smallFile } from "../../util/files.ts";
import { remember } from "../../util/memo.ts";
import type { SourceMaps } from "../runtimes/memory/reader.ts";
import { pathOf } from "../runtimes/node/names.ts";

export class SourceMapFiles implements SourceMaps {
  private readonly urls = new Map<string, string>();
  private readonly maps = new Map<string, TraceMap | undefined>();

  /** `urlOf` is asked about a file that has not been added. */
  constructor(private readonly urlOf: (file: string) => string | undefined = () => undefined) {}

  add(file: string, url: string): void {
    this.urls.set(file, url);
    this.maps.delete(file);
  }

  originalOf(file: string, line: number, column: number): ReturnType<SourceMaps["originalOf"]> {
    const map = remember(this.maps, file, () => this.load(file));
    if (!map || line < 1 || column < 1) return undefined;
    const wanted = { line, column: column - 1 };
    // A line's first mapping may come after its indentation.
    const found = [wanted, { ...wanted, bias: LEAST_UPPER_BOUND as typeof LEAST_UPPER_BOUND }]
      .map((needle) => originalPositionFor(map, needle))
      .find(({ source }) => source !== null);
    return found?.source ? { file: pathOf(found.source), line: found.line, column: found.column + 1 } : undefined;
  }

  /** Only from the script itself or from a file, never from the network. */
  private load(file: string): TraceMap | undefined {
    const url = this.urls.get(file) ?? this.urlOf(file);
    if (url === undefined) return undefined;
    try {
      const script = pathToFileURL(file);
      const inline = /^data:[^,]*;base64,(.*)/s.exec(url)?.[1];
      const place = inline ? script : new URL(url, script);
      const json = inline ? Buffer.from(inline, "base64") : smallFile(fileURLToPath(place));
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
