import type { Cause } from "../../../../profile/causes.ts";
import type { Outcome, Profile, View } from "../../../../profile/profile.ts";
import { isFiltering } from "../../../../profile/sample-filter.ts";
import { filterProfile } from "../../../../profile/subset.ts";
import { notableParts, wholeOf } from "../../../../query/accounting.ts";
import { Subject, unitFromReport } from "../../../../query/subject.ts";
import type { Key, Sums } from "../../../../query/sums.ts";
import { byFunction } from "../../../../query/sums.ts";
import type { Unsampled } from "../../../../query/unsampled.ts";
import type { Unit, Weight } from "../../../../query/weights.ts";
import { remember } from "../../../../util/memo.ts";
import { counted } from "../../../../util/text.ts";
import { amountOf } from "../../../export/amounts.ts";
import type { LeafPairs } from "../flame/places.ts";
import type { Stacks } from "./stacks.ts";
import type { chosenThreads } from "./threads.ts";

export type Outcomes = Record<View, Outcome>;

/** What `top` would take as flags. */
export interface ScopeChoices {
  event: string | undefined;
  threads: ReturnType<typeof chosenThreads>;
  weight: Weight;
}

/** The selected samples under one weight. Every figure on the page is asked of these, with the queries that `top` uses. */
export class Scope {
  /** Only the selected samples. */
  readonly profile: Profile;
  /** As repaired, with no inlined functions. */
  readonly subject: Subject;
  readonly weight: Weight;
  readonly unit: Unit;
  /** Of the samples, and of all that shares are of, which includes the time with no sample. */
  readonly total: number;
  readonly whole: number;
  readonly samples: number;
  readonly unsampled: Unsampled[];
  readonly pairs: Record<View, LeafPairs>;
  private readonly byOutcomes = new Map<number, Outcomes & { weight: number }>();
  private readonly subjects = new Map<string, Subject>();
  private readonly leaves = new Map<View, Int32Array>();
  private readonly selves = new Map<View, Float64Array>();

  /** `inTime` has all threads and events in the selected time. */
  constructor(
    readonly stacks: Stacks,
    readonly inTime: Profile,
    readonly choices: ScopeChoices,
  ) {
    const { event, threads, weight } = choices;
    const filter = { ...threads?.filter, events: event === undefined ? undefined : [event] };
    this.profile = isFiltering(filter) ? filterProfile(inTime, filter) : inTime;
    this.weight = weight;
    this.subject = this.subjectIn("repaired", false);
    const { total, accounting, unit, stacks: counted } = this.subject;
    [this.total, this.samples, this.unit] = [total, counted.samples, unitFromReport(unit)];
    this.whole = wholeOf({ ...accounting, total, samples: this.samples });
    this.unsampled = notableParts(accounting.unsampled, total, this.samples);
    const {
      outcomes,
      traces: { recordedOutcome, repairedOutcome },
    } = this.profile;
    for (let at = 0; at < counted.traces.length; at++) {
      const trace = counted.traces[at];
      const key = recordedOutcome[trace] * outcomes.length + repairedOutcome[trace];
      const pair = this.byOutcomes.get(key);
      if (pair) pair.weight += counted.weightOf[trace];
      else
        this.byOutcomes.set(key, {
          recorded: outcomes[recordedOutcome[trace]],
          repaired: outcomes[repairedOutcome[trace]],
          weight: counted.weightOf[trace],
        });
    }
    this.pairs = { recorded: this.pairsFor("repaired", "recorded"), repaired: this.pairsFor("recorded", "repaired") };
  }

  /** The traces that are counted, and by trace its weight. */
  get traces(): Int32Array {
    return this.subject.stacks.traces;
  }

  get weights(): Float64Array {
    return this.subject.stacks.weightOf;
  }

  subjectIn(view: View, inline: boolean): Subject {
    const options = { repair: view === "repaired", inline, weight: this.weight, hideRuntime: this.stacks.hideRuntime };
    const asRepaired = view === "repaired" ? undefined : this.subjectIn("repaired", inline);
    return remember(this.subjects, `${view} ${inline}`, () => new Subject(this.profile, options, false, asRepaired));
  }

  /** By row of the profile's functions. */
  sumsIn(view: View, inline: boolean): Map<Key, Sums> {
    return this.subjectIn(view, inline).sumBy(byFunction)[0];
  }

  weightOf(counts: (outcomes: Outcomes) => boolean): number {
    return [...this.byOutcomes.values()].reduce((sum, pair) => sum + (counts(pair) ? pair.weight : 0), 0);
  }

  /** By trace. */
  leavesIn(view: View): Int32Array {
    return remember(this.leaves, view, () => this.stacks.leavesOf(this.profile, view));
  }

  /** By node: the weight that ends there. */
  selfIn(view: View): Float64Array {
    return remember(this.selves, view, () => {
      const self = this.selfWhere(view);
      for (const { reason, total } of this.unsampled) self[this.stacks.unsampledNodes[reason]] = total;
      return self;
    });
  }

  /** The same for some of the samples, or for another of the traces' columns. */
  selfWhere(view: View, counts?: (outcomes: Outcomes) => boolean, column = this.weights): Float64Array {
    const [self, leaves] = [new Float64Array(this.stacks.tree.size), this.leavesIn(view)];
    const {
      outcomes,
      traces: { recordedOutcome, repairedOutcome },
    } = this.profile;
    const counted = counts && new Set([...this.byOutcomes].flatMap(([key, pair]) => (counts(pair) ? key : [])));
    for (const trace of this.traces)
      if (counted?.has(recordedOutcome[trace] * outcomes.length + repairedOutcome[trace]) ?? true)
        self[leaves[trace]] += column[trace];
    return self;
  }

  /** "2.56 s in 2,554 samples". The count says how far to trust the amount. Waits are timed, and have none. */
  inWords(weight: number, samples: number): string {
    const count = counted(samples, "sample");
    if (this.unit === "samples" || (this.unit === "events" && weight === samples)) return count;
    return amountOf(weight, this.unit) + (this.subject.isOffCpu || (samples === 0 && weight > 0) ? "" : ` in ${count}`);
  }

  private pairsFor(chosen: View, shown: View): LeafPairs {
    return (visit) => {
      const [from, to] = [this.leavesIn(chosen), this.leavesIn(shown)];
      for (const trace of this.traces) visit(from[trace], to[trace], this.weights[trace]);
    };
  }
}

/** Tells the samples that have a cause: as recorded, unless only repair brings it. Undefined if it is of no stack. */
export function having({ causeTitles }: Profile, cause: Cause): ((outcomes: Outcomes) => boolean) | undefined {
  const view = cause === "joined" ? "repaired" : "recorded";
  return causeTitles[cause] === undefined ? undefined : (outcomes) => outcomes[view].causes.includes(cause);
}
