import type { Results } from "../judge/results.ts";
import { eventsFor, isWait, type Unit, unitOf, WEIGHTS, type Weight, weightWarnings } from "../judge/weights.ts";
import type { EventInfo } from "../profile/recording-info.ts";
import { InputError } from "../util/errors.ts";
import { printable } from "../util/text.ts";
import type { FunctionStacks } from "./function-stacks.ts";
import { functionStacksOf, type StackSettings } from "./name-stacks.ts";
import { type KeyOf, type Sums, sumBy } from "./sums.ts";

/** How `top` and `diff` count. */
export interface CountingOptions {
  /** Count on repaired stacks. The default is true. */
  repair?: boolean;
  /** Count inlined functions too. The default is false, as in `perf report`. */
  inline?: boolean;
  /** The default is `period`: time, or the number of events. */
  weight?: Weight;
}

export type ReportUnit = "ns" | "events" | "samples";
const REPORT_UNITS: Record<Unit, ReportUnit> = { nanoseconds: "ns", events: "events", samples: "samples" };

export function unitFromReport(unit: ReportUnit): Unit {
  return unit === "ns" ? "nanoseconds" : unit;
}

/** One event of one input, counted. It stays usable once the input is closed. */
export class Subject {
  readonly file: string;
  readonly events: readonly number[];
  /** Undefined if there are no samples. */
  readonly event: EventInfo | undefined;
  readonly weight: Weight;
  readonly repair: boolean;
  readonly unit: ReportUnit;
  readonly functions: FunctionStacks;
  readonly total: number;
  /** The weight of the whole and plausible stacks. */
  readonly trusted: number;
  readonly lostSamples: number;
  readonly warnings: string[];
  /** Repair knows best where the truth lies, so ranges come from its stacks even when the counts do not. */
  private readonly repaired: FunctionStacks;

  constructor(results: Results, options: CountingOptions, detail?: StackSettings["detail"]) {
    const { repair = true, inline = false, weight = "period" } = options;
    if (!WEIGHTS.includes(weight))
      throw new InputError(printable(`the weight ${weight} is none of ${WEIGHTS.join(", ")}`));
    const { capture } = results;
    const { info } = capture;
    const suitable = eventsFor(capture, weight);
    const names = [...new Set(suitable.map((event) => info.events[event].name))];
    this.file = results.file;
    this.events = suitable.filter((event) => info.events[event].name === names[0]);
    this.event = info.events[this.events[0]];
    this.weight = weight;
    this.repair = repair;
    const settings: StackSettings = {
      repair,
      weight,
      events: this.events,
      detail: detail ?? (inline ? "inlined" : "function"),
    };
    this.functions = functionStacksOf(results, settings);
    this.repaired = repair ? this.functions : functionStacksOf(results, { ...settings, repair: true });
    this.total = this.functions.weightOf(() => true);
    this.trusted = this.functions.weightOf(({ isTrusted }) => isTrusted);
    const lacksPeriods = info.printed && weight === "period" && this.total === this.functions.samples;
    this.unit = lacksPeriods ? "samples" : REPORT_UNITS[unitOf(this.event, weight)];
    this.lostSamples = info.lostSamples;
    this.warnings = this.event ? weightWarnings(capture, this.events[0], weight) : [];
    if (names.length > 1) this.warnings.push(`only ${names[0]} is counted; choose with --event: ${names.join(", ")}`);
  }

  /** Time off the CPU always ends in the scheduler, so only totals say anything. */
  get isOffCpu(): boolean {
    return isWait(this.weight) || this.event?.periodIsBlocked === true;
  }

  sumBy(...keys: KeyOf[]): Map<string, Sums>[] {
    const tables = sumBy(this.functions, keys);
    if (this.repair) return tables;
    for (const [index, repaired] of sumBy(this.repaired, keys).entries()) {
      for (const [key, own] of tables[index]) {
        const best = repaired.get(key);
        own.least = Math.min(best?.least ?? 0, own.total);
        own.most = Math.max(best?.most ?? own.most, own.total);
      }
    }
    return tables;
  }
}
