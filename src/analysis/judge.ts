import { CallGraphs } from "../code/call-graph.ts";
import type { Profile } from "../profile/profile.ts";
import type { TraceId } from "../profile/traces.ts";
import type { Workspace } from "../readers/workspace.ts";
import { Joiner } from "../repair/joiner.ts";
import { Repairer } from "../repair/repairer.ts";
import { lazy } from "../util/memo.ts";
import type { Annotator } from "../verify/annotator.ts";
import { Draft, type Judgement } from "../verify/judgement.ts";
import { Links } from "../verify/links.ts";
import { UNLIKE_ANY } from "../verify/segment-judge.ts";
import { Verifier } from "../verify/verifier.ts";

/** Puts a trace through the verifier, the input's annotator and repair. Nothing outside this folder sees it. */
export class Judge {
  readonly profile: Profile;
  readonly verifier: Verifier;
  readonly repairer: Repairer;
  readonly joiner: () => Joiner;

  constructor(
    { profile, sites }: Workspace,
    readonly annotator: Annotator | undefined,
    readonly addsTailCalls: boolean,
  ) {
    const links = new Links(profile.stacks, sites, new CallGraphs(sites.binaries));
    this.profile = profile;
    this.verifier = new Verifier(profile, sites, links);
    this.repairer = new Repairer(profile, sites, links, addsTailCalls);
    this.joiner = lazy(() => new Joiner(profile, sites));
  }

  recorded(trace: TraceId): Judgement {
    const draft = new Draft();
    if (this.annotator?.replace?.(trace, draft)) return draft;
    this.verifier.judge(trace, draft);
    this.annotator?.amend?.(trace, draft);
    return draft;
  }

  repaired(trace: TraceId, recorded: Judgement = this.recorded(trace)): Judgement {
    const isRepairedAlready = this.annotator?.replace && this.annotator.concerns(trace);
    return isRepairedAlready ? recorded : this.repairer.repair(recorded);
  }

  /** See `Verifier.likenessOf`. Tail calls are added between any frames, so then no two traces are alike. */
  likenessOf(trace: TraceId): number {
    return this.addsTailCalls || this.annotator?.concerns(trace) ? UNLIKE_ANY : this.verifier.likenessOf(trace);
  }
}
