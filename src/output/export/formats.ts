import type { Profile } from "../../profile/profile.ts";
import { sampledEvents } from "../../query/weights.ts";
import type { Chunks } from "./chunks.ts";
import { firefox } from "./firefox.ts";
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
  /** When it weighs by period unless told otherwise: `always`, only where periods are `uneven`, or `never`. */
  byPeriod?: "always" | "uneven" | "never";
  /** It shows each sample, and not only sums. */
  eachSample?: boolean;
  write(profile: Profile, settings: ExportSettings): Chunks;
}

export const FORMATS = {
  jsonl: { extensions: [".jsonl", ".ndjson"], eachSample: true, write: jsonl },
  script: { extensions: [".script", ".perf", ".txt"], eachSample: true, write: script },
  folded: { extensions: [".folded", ".collapsed"], namesOnly: true, byPeriod: "never", write: folded },
  pprof: { extensions: [".pb.gz", ".pprof", ".pprof.gz", ".pb", ".prof"], byPeriod: "uneven", write: pprof },
  firefox: { extensions: [".firefox.json", ".fxprofile"], byPeriod: "uneven", eachSample: true, write: firefox },
  speedscope: {
    extensions: [".json", ".speedscope"],
    namesOnly: true,
    byPeriod: "always",
    eachSample: true,
    write: speedscope,
  },
  svg: { extensions: [".svg"], namesOnly: true, byPeriod: "always", write: svg },
} satisfies Record<string, ExportFormat>;

export type FormatName = keyof typeof FORMATS;

export const FORMAT_NAMES = Object.keys(FORMATS) as FormatName[];

export function defaultWeight(
  { byPeriod }: ExportFormat,
  profile: Profile,
): Pick<ExportSettings, "weight" | "checksWeight"> {
  const periods = byPeriod ? sampledEvents(profile).map((event) => profile.events[event].commonPeriod) : [];
  const isUneven = periods.includes(undefined);
  // Where `record` itself has changed the rate, the user has no reason to doubt a count.
  const { isPaced, wasSlowed, wasCrowded } = profile.recording.run ?? {};
  const mayUsePeriod = byPeriod === "uneven" || isPaced || wasSlowed || wasCrowded;
  const usesPeriod = byPeriod === "always" ? periods.some((period) => period !== 1) : mayUsePeriod && isUneven;
  return usesPeriod ? { weight: "period" } : { weight: "samples", checksWeight: isUneven };
}

export function formatOfPath(path: string): FormatName | undefined {
  return FORMAT_NAMES.find((name) => FORMATS[name].extensions.some((ending) => path.toLowerCase().endsWith(ending)));
}
