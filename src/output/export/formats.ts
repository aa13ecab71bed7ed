import type { Results } from "../../analysis/results.ts";
import type { Chunks } from "./chunks.ts";
import { folded } from "./folded.ts";
import { jsonl } from "./jsonl.ts";
import { pprof } from "./pprof.ts";
import { script } from "./script.ts";
import type { ExportSettings } from "./settings.ts";
import { speedscope } from "./speedscope.ts";
import { svg } from "./svg.ts";

export interface ExportFormat {
  /** The endings of file names that imply it. */
  extensions: string[];
  /** It shows functions, but no files or lines. */
  namesOnly?: boolean;
  /** The samples must have been kept. */
  write(results: Results, settings: ExportSettings): Chunks;
}

export const FORMATS = {
  jsonl: { extensions: [".jsonl", ".ndjson"], write: jsonl },
  script: { extensions: [".script", ".perf", ".txt"], write: script },
  folded: { extensions: [".folded", ".collapsed"], namesOnly: true, write: folded },
  pprof: { extensions: [".pb.gz", ".pprof", ".pprof.gz", ".pb", ".prof"], write: pprof },
  speedscope: { extensions: [".json", ".speedscope"], namesOnly: true, write: speedscope },
  svg: { extensions: [".svg"], namesOnly: true, write: svg },
} satisfies Record<string, ExportFormat>;

export type FormatName = keyof typeof FORMATS;

export const FORMAT_NAMES = Object.keys(FORMATS) as FormatName[];

export function formatOfPath(path: string): FormatName | undefined {
  return FORMAT_NAMES.find((name) => FORMATS[name].extensions.some((ending) => path.toLowerCase().endsWith(ending)));
}
