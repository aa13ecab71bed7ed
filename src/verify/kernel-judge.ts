import type { Profile } from "../profile/profile.ts";
import type { Segment } from "../profile/segments.ts";
import { NO_STACK } from "../profile/stacks.ts";
import { type Draft, Evidence, Link, Origin } from "./judgement.ts";
import type { SegmentJudge } from "./segment-judge.ts";

/** Kernel frames are taken as recorded. */
export class KernelJudge implements SegmentJudge {
  constructor(private readonly profile: Profile) {}

  likenessOf(): number {
    return 0;
  }

  judge({ stack }: Segment, draft: Draft): void {
    const { stacks } = this.profile;
    for (let at = stack; at !== NO_STACK; at = stacks.parent(at)) {
      draft.add(stacks.frame(at), Origin.Recorded, Evidence.Unchecked, Link.Unchecked);
    }
  }
}
