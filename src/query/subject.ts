import type { Profile, ProfileEvent } from "../profile/profile.ts";
import { isTrusted } from "../profile/verdicts.ts";
import { InputError } from "../util/errors.ts";
import { printable } from "../util/text.ts";
import { type Accounting, accountFor, eventsWithoutSamples } from "./accounting.ts";
import { CountedStacks } from "./counted-stacks.ts";
import type { Sampled } from "./intervals.ts";
import { type Key, type KeyOf, type Sums, sumBy } from "./sums.ts";
import { missedByFunctions } from "./unsampled.ts";
import { measurementsFor, needsWaits, type Unit, unitOf, WEIGHTS, type Weight, weightWarnings } from "./weights.ts";

/** How `top` and `diff` count. */
export interface CountingOptions {
  /** Count on repaired stacks. The default is true. */
  repair?: boolean;
  /** Count inlined functions too. The default is false, as in `perf report`. */
  inline?: boolean;
  /** The default is `period`: time, or the number of events. */
  weight?: Weight;
  /** Charge the functions or modules that match to their callers. Each is a name, or a regular expression. */
  hide?: readonly string[];
  /** Leave out the frames of language runtimes, schedulers and other plumbing. The default is false. */
  hideRuntime?: boolean;
}

export type ReportUnit = "ns" | "events" | "samples";
const REPORT_UNITS: Record<Unit, ReportUnit> = { nanoseconds: "ns", events: "events", samples: "samples" };

export function unitFromReport(unit: ReportUnit): Unit {
  return unit === "ns" ? "nanoseconds" : unit;
}

/** One event of one input, counted. */
export class Subject {
  readonly file: string;
  readonly events: readonly number[];
  /** Undefined if there are no samples. */
  readonly event: ProfileEvent | undefined;
  readonly weight: Weight;
  readonly repair: boolean;
  readonly unit: ReportUnit;
  readonly stacks: CountedStacks;
  readonly total: number;
  /** The weight of the whole and plausible stacks. */
  readonly trusted: number;
  readonly lostSamples: number;
  readonly accounting: Accounting;
  readonly warnings: string[];
  /** Repair knows best where the truth lies, so ranges come from its stacks even when the counts do not. */
  private readonly repaired: CountedStacks;
  private readonly tables = new Map<KeyOf, Map<Key, Sums>>();

  constructor(
    readonly profile: Profile,
    options: CountingOptions,
    lines = false,
    /** The same as repaired, if that is at hand. */
    private readonly asRepaired?: Subject,
  ) {
    const { repair = true, inline = false, weight = "period", hideRuntime } = options;
    if (!WEIGHTS.includes(weight))
      throw new InputError(printable(`the weight ${weight} is none of ${WEIGHTS.join(", ")}`));
    const { events, recording } = profile;
    const measurements = measurementsFor(profile, weight);
    const names = [...measurements.keys()];
    this.file = profile.file;
    this.events = measurements.get(names[0]) ?? [];
    this.event = events[this.events[0]] && { ...events[this.events[0]], name: names[0] };
    this.weight = weight;
    this.repair = repair;
    const counting = { weight, events: this.events, inline: inline || lines, lines, hideRuntime };
    this.repaired = asRepaired?.repaired ?? new CountedStacks(profile, { ...counting, view: "repaired" });
    this.stacks = repair ? this.repaired : new CountedStacks(profile, { ...counting, view: "recorded" });
    this.total = this.stacks.weightWhere(() => true);
    this.trusted = this.stacks.weightWhere(({ verdict }) => isTrusted(verdict));
    const lacksPeriods = recording.printed && weight === "period" && this.total === this.stacks.samples;
    const accounted = this.event ? this.events : eventsWithoutSamples(profile);
    this.unit = lacksPeriods ? "samples" : REPORT_UNITS[unitOf(events[accounted[0]], weight)];
    this.lostSamples = recording.lostSamples;
    this.warnings = this.events.flatMap((event) => weightWarnings(profile, event, weight));
    this.accounting = accountFor(profile, accounted, weight);
    this.warnings.push(...this.accounting.warnings);
    if (names.length > 1) this.warnings.push(`only ${names[0]} is counted; choose with --event: ${names.join(", ")}`);
  }

  /** Time off the CPU always ends in the scheduler, so only totals say anything. */
  get isOffCpu(): boolean {
    return needsWaits(this.weight) || this.event?.periodIsBlocked === true;
  }

  /** All of it, for the margins of its parts. An event that is recorded each time it happens has none. */
  get whole(): Sampled {
    const { commonPeriod, opened } = this.event ?? {};
    const isCensus = this.unit !== "ns" && commonPeriod === 1 && opened?.isFrequency === false && opened.rate <= 1;
    return {
      weight: this.total,
      missed: missedByFunctions(this.accounting.unsampled),
      variance: isCensus ? 0 : this.stacks.selfVariances.reduce((sum, part) => sum + part, 0),
    };
  }

  sumBy(...keys: KeyOf[]): Map<Key, Sums>[] {
    const missing = keys.filter((key) => !this.tables.has(key));
    if (missing.length > 0)
      for (const [at, table] of this.summed(missing).entries()) this.tables.set(missing[at], table);
    return keys.map((key) => this.tables.get(key) as Map<Key, Sums>);
  }

  private summed(keys: KeyOf[]): Map<Key, Sums>[] {
    const tables = sumBy(this.stacks, keys);
    if (this.repair) return tables;
    for (const [index, repaired] of (this.asRepaired?.sumBy(...keys) ?? sumBy(this.repaired, keys)).entries()) {
      for (const [key, own] of tables[index]) {
        const best = repaired.get(key);
        own.least = Math.min(best?.least ?? 0, own.total);
        own.most = Math.max(best?.most ?? own.most, own.total);
      }
    }
    return tables;
  }
}
