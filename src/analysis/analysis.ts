import { CallGraphs } from "../code/call-graph.ts";
import type { Sites } from "../code/sites.ts";
import type { Locator } from "../locate/locator.ts";
import type { Profile } from "../profile/profile.ts";
import type { SampleRow } from "../profile/sample-log.ts";
import type { TraceId } from "../profile/traces.ts";
import type { Workspace } from "../readers/workspace.ts";
import { Joiner } from "../repair/joiner.ts";
import { Repairer } from "../repair/repairer.ts";
import { FrameNames } from "../symbolize/frame-names.ts";
import { lazy } from "../util/memo.ts";
import type { Annotator } from "../verify/annotator.ts";
import { Judgement } from "../verify/judgement.ts";
import { Links } from "../verify/links.ts";
import { UNLIKE_ANY, Verifier } from "../verify/verifier.ts";

/** A recording that has been read. Stacks are judged and repaired on request, from cached facts about their frames. */
export class Analysis {
  readonly profile: Profile;
  readonly locator: Locator;
  readonly sites: Sites;
  readonly names: FrameNames;
  readonly links: Links;
  readonly verifier: Verifier;
  readonly joiner = lazy(() => new Joiner(this.profile, this.sites));
  /** The traces that samples have as recorded. Joining adds more after them. */
  readonly recordedTraces: number;
  readonly repairer: Repairer;
  private readonly judged = new Judgement();
  private readonly repaired = new Judgement();
  /** From the notes of a fixed file. It has been repaired already. */
  private readonly restored = new Judgement();

  constructor(
    /** The input as the user named it. */
    readonly file: string,
    { profile, locator, symbolizer, sites }: Workspace,
    private readonly annotator: Annotator | undefined,
    readonly addsTailCalls: boolean,
    /** Releases files and temporary space. Names and samples cannot be read afterwards. */
    readonly close: () => void,
  ) {
    this.profile = profile;
    this.locator = locator;
    this.sites = sites;
    this.names = new FrameNames(profile.frames, sites, symbolizer);
    this.links = new Links(profile.stacks, sites, new CallGraphs(sites.binaries));
    this.verifier = new Verifier(profile, sites, this.links);
    this.repairer = new Repairer(profile, sites, this.links, addsTailCalls);
    this.recordedTraces = profile.traces.size;
  }

  /** The trace to judge for a sample. Repair may complete it from other samples of its thread. */
  traceOf(row: SampleRow, repair: boolean): TraceId {
    return repair ? this.joiner().traceOf(row) : row.trace;
  }

  /** The result is overwritten by the next call. */
  judge(trace: TraceId, repair: boolean): Judgement {
    if (this.annotator?.replace?.(trace, this.restored)) return this.restored;
    this.verifier.judge(trace, this.judged);
    this.annotator?.amend?.(trace, this.judged);
    return repair ? this.repair(this.judged) : this.judged;
  }

  /** Whether `judge` gives just the trace's own frames, none of them marked as added, unless it repairs. */
  isShownAsRecorded(trace: TraceId): boolean {
    return !(this.annotator?.replace && this.annotator.concerns(trace));
  }

  /** See `Verifier.likenessOf`. */
  likenessOf(trace: TraceId): number {
    return this.annotator?.concerns(trace) ? UNLIKE_ANY : this.verifier.likenessOf(trace);
  }

  /** The repaired form of what `judge` gave. The result is overwritten by the next call. */
  repair(judged: Judgement): Judgement {
    if (judged === this.restored) return judged;
    this.repairer.repair(judged, this.repaired);
    return this.repaired;
  }
}
