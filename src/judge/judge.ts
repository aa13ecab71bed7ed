import { CallGraphs } from "../binary/code/call-graph.ts";
import type { Capture } from "../import/capture/capture.ts";
import type { TraceId } from "../import/capture/traces.ts";
import type { Workspace } from "../import/workspace.ts";
import { lazy } from "../util/memo.ts";
import { Joiner } from "./repair/joiner.ts";
import { Repairer } from "./repair/repairer.ts";
import type { Annotator } from "./verify/annotator.ts";
import { Draft, type Judgement } from "./verify/judgement.ts";
import { Links } from "./verify/links.ts";
import { UNLIKE_ANY } from "./verify/segment-judge.ts";
import { IN_FULL, Verifier } from "./verify/verifier.ts";

/** Puts a trace through the verifier, the input's annotator and repair. Nothing outside this folder sees it. */
export class Judge {
  readonly capture: Capture;
  readonly verifier: Verifier;
  readonly links: Links;
  readonly repairer: Repairer;
  readonly joiner: () => Joiner;

  constructor(
    { capture, sites }: Workspace,
    readonly annotator: Annotator | undefined,
  ) {
    const links = new Links(capture.stacks, sites, new CallGraphs(sites.binaries));
    this.capture = capture;
    this.links = links;
    this.verifier = new Verifier(capture, sites, links);
    this.repairer = new Repairer(capture, sites, links);
    this.joiner = lazy(() => new Joiner(capture, sites));
  }

  /** See `Verifier.judge` for `spelledOut`. */
  recorded(trace: TraceId, spelledOut = IN_FULL): Judgement {
    const draft = new Draft();
    if (this.annotator?.replace?.(trace, draft)) return draft;
    this.verifier.judge(trace, draft, spelledOut);
    this.annotator?.amend?.(trace, draft);
    return draft;
  }

  repaired(trace: TraceId, recorded: Judgement = this.recorded(trace)): Judgement {
    const isRepairedAlready = this.annotator?.replace && this.annotator.concerns(trace);
    return isRepairedAlready ? recorded : this.repairer.repair(recorded);
  }

  /** See `Verifier.likenessOf`. */
  likenessOf(trace: TraceId): number {
    return this.annotator?.concerns(trace) ? UNLIKE_ANY : this.verifier.likenessOf(trace);
  }
}
