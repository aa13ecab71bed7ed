import type { TraceId } from "../../import/capture/traces.ts";
import type { Outcome, View } from "../../profile/profile.ts";
import { isTrusted } from "../../profile/verdicts.ts";
import { Column } from "../../util/column.ts";
import { remember } from "../../util/memo.ts";
import type { Assessment } from "../assessments.ts";
import type { TraceGroup } from "../groups.ts";
import type { Results } from "../results.ts";

/** Numbers the distinct outcomes, and works out which stacks could hide functions. Every range of a total rests on that. */
export class OutcomeWriter {
  readonly list: Outcome[] = [];
  private readonly ids = new Map<string, number>();
  /** For the traces that needed no mending, and for the others. */
  private readonly known = [new Map<Assessment, number>(), new Map<Assessment, number>()];
  /** Ids plus one: four for each group. */
  private readonly byGroup = new Column(Int32Array);

  constructor(private readonly results: Results) {}

  idOf(trace: TraceId, view: View): number {
    const { all, indexOf } = this.results.groups();
    const isJoined = trace >= this.results.recordedTraces;
    const at = 4 * indexOf[trace] + 2 * Number(isJoined) + Number(view === "repaired");
    if (this.byGroup.get(at) === 0) this.byGroup.set(at, 1 + this.idIn(all[indexOf[trace]], view, isJoined));
    return this.byGroup.get(at) - 1;
  }

  private idIn(group: TraceGroup, view: View, isJoined: boolean): number {
    const isMended = isJoined || group.recorded.faults.some(isGap);
    const known = this.known[Number(isMended)];
    return known.get(group[view]) ?? remember(known, group[view], (assessment) => this.add(assessment, isMended));
  }

  /** For time that no sample stands for. Any function could have been on its stack. */
  ofNoStack(): number {
    const outcome: Outcome = { verdict: "unknown", causes: [], mayLack: { user: true, kernel: true } };
    return remember(this.ids, JSON.stringify(outcome), () => this.list.push(outcome) - 1);
  }

  private add({ verdict, causes, mainCause, faults, inKernel }: Assessment, isMended: boolean): number {
    const { frames } = this.results.capture;
    // A plausible stack lacks nothing, unless it was mended, or an interpreter's frame could be any function.
    // Nor does one whose callers are only given in proportion: it may be wrong, but the totals are not.
    const isPlausible = verdict === "plausible" || (verdict === "unknown" && `${causes}` === "alike-callers");
    const user = (isPlausible ? isMended : !isTrusted(verdict)) || causes.includes("interpreter-frames");
    const blamesKernel = faults.some(({ frame }) => frame !== undefined && frames.module(frame).kind === "kernel");
    const kernel = user && inKernel && (blamesKernel || causes.includes("no-callchains"));
    const outcome = { verdict, causes, mainCause, mayLack: { user, kernel } };
    return remember(this.ids, JSON.stringify(outcome), () => this.list.push(outcome) - 1);
  }
}

const isGap = ({ kind }: Assessment["faults"][number]): boolean => kind === "gap";
