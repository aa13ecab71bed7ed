import type { Capture } from "../../import/capture/capture.ts";
import type { Results } from "../../judge/results.ts";
import type { Chunks } from "./chunks.ts";
import { folded } from "./folded.ts";
import { jsonl } from "./jsonl.ts";
import { commonPeriods } from "./periods.ts";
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
  /** When it weighs by period unless told otherwise: `always`, only where periods are `uneven`, or `never`. */
  byPeriod?: "always" | "uneven" | "never";
  /** The samples must have been kept. */
  write(results: Results, settings: ExportSettings): Chunks;
}

export const FORMATS = {
  jsonl: { extensions: [".jsonl", ".ndjson"], write: jsonl },
  script: { extensions: [".script", ".perf", ".txt"], write: script },
  folded: { extensions: [".folded", ".collapsed"], namesOnly: true, byPeriod: "never", write: folded },
  pprof: { extensions: [".pb.gz", ".pprof", ".pprof.gz", ".pb", ".prof"], byPeriod: "uneven", write: pprof },
  speedscope: { extensions: [".json", ".speedscope"], namesOnly: true, byPeriod: "always", write: speedscope },
  svg: { extensions: [".svg"], namesOnly: true, byPeriod: "always", write: svg },
} satisfies Record<string, ExportFormat>;

export type FormatName = keyof typeof FORMATS;

export const FORMAT_NAMES = Object.keys(FORMATS) as FormatName[];

export function defaultWeight(
  { byPeriod }: ExportFormat,
  capture: Capture,
): Pick<ExportSettings, "weight" | "checksWeight"> {
  const periods = byPeriod ? commonPeriods(capture) : [];
  const isUneven = periods.some(Number.isNaN);
  const usesPeriod = byPeriod === "always" ? periods.some((period) => period !== 1) : byPeriod === "uneven" && isUneven;
  return usesPeriod ? { weight: "period" } : { weight: "samples", checksWeight: isUneven };
}

export function formatOfPath(path: string): FormatName | undefined {
  return FORMAT_NAMES.find((name) => FORMATS[name].extensions.some((ending) => path.toLowerCase().endsWith(ending)));
}
