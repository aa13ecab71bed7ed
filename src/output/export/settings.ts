import type { View } from "../../profile/profile.ts";
import { isAdded, ORIGINS } from "../../profile/verdicts.ts";
import type { Showing } from "../../query/shown-frames.ts";
import type { Weight } from "../../query/weights.ts";

export interface ExportSettings extends Showing {
  view: View;
  /** Hang a stack that repair leaves incomplete under a frame that names the cause. */
  causeRoot: boolean;
  /** Show which frames repair added. */
  marks: boolean;
  weight: Weight;
  /** Leave out the stacks that stand for time with no sample. */
  omitsUnsampled?: boolean;
  /** Nobody asked to count samples, and their periods differ: warn if that misleads. */
  checksWeight?: boolean;
  warn(message: string): void;
  /** Keep every template argument in `folded`, which spells out each name on each line. */
  fullNames?: boolean;
}

/** `mid [inferred]`: the only mark that every viewer shows. */
export function marked(name: string, origin: number): string {
  return isAdded(origin) ? `${name} [${ORIGINS[origin]}]` : name;
}
