import type { SourceFrame } from "../../binary/symbolize/symbolizer.ts";
import { sourceFramesAt } from "../../judge/described.ts";
import type { Results } from "../../judge/results.ts";
import { isAdded, type Judgement, ORIGINS, type Origin } from "../../judge/verify/judgement.ts";
import type { Weight } from "../../judge/weights.ts";

export interface ExportSettings {
  repair: boolean;
  inline: boolean;
  /** Hang a stack that repair leaves incomplete under a frame that names the cause. */
  causeRoot: boolean;
  /** Show which frames repair added. */
  marks: boolean;
  weight: Weight;
  /** Nobody asked to count samples, and their periods differ: warn if that misleads. */
  checksWeight?: boolean;
  warn(message: string): void;
  /** Keep every template argument in `folded`, which spells out each name on each line. */
  fullNames?: boolean;
}

/** `mid [inferred]`: the only mark that every viewer shows. */
export function marked(name: string, origin: Origin): string {
  return isAdded(origin) ? `${name} [${ORIGINS[origin]}]` : name;
}

/** The functions at one frame, innermost first, each with something to call it by. */
export function namedFramesAt(
  results: Results,
  stack: Judgement,
  at: number,
  inline: boolean,
): (SourceFrame & { name: string })[] {
  return sourceFramesAt(results, stack, at, inline).map((source) => ({
    ...source,
    name: source.name || results.names.label(stack.frames[at]),
  }));
}
