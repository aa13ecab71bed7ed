import type { FrameId } from "../../binary/frames.ts";
import { Space } from "../../import/capture/segments.ts";
import { type Blame, Position } from "../../profile/profile.ts";
import type { Row } from "../../profile/tables.ts";
import { Column } from "../../util/column.ts";
import { TupleTable } from "../../util/tuple-table.ts";
import { packed } from "../assessments.ts";
import { CAUSES } from "../causes/index.ts";
import { conclusionAt } from "../diagnose/evidence.ts";
import type { Results } from "../results.ts";
import { type Judgement, spaceAt } from "../verify/judgement.ts";
import type { Detail } from "./detail.ts";
import type { ProfileNames } from "./names.ts";

/** Numbers the distinct frames of judgements, and the frames of the capture that they use. */
export class JudgedFrames {
  readonly rows: Row<"judgedFrames">[] = [];
  readonly blames: Blame[][] = [[]];
  /** By the profile's frame. */
  readonly capturedFrames: FrameId[] = [];
  /** By the capture's frame: the profile's plus one. */
  private readonly frameIds = new Column(Int32Array);
  private readonly ids = new TupleTable();
  private readonly blameIds = new TupleTable();

  constructor(
    private readonly results: Results,
    private readonly names: ProfileNames,
    private readonly detail: Detail,
  ) {}

  idOf(stack: Judgement, at: number): number {
    const [origin, evidence, link] = [stack.origins[at], stack.evidence[at], stack.links[at]];
    const position = positionOf(stack, at);
    const blames = this.blamesOf(stack, at);
    const situation = this.detail.evidence ? situationOf(stack, at) : 0;
    const id = this.ids.intern(
      stack.frames[at],
      (situation << 16) | (position << 12) | (link << 8) | (evidence << 4) | origin,
      blames,
    );
    if (id < this.rows.length) return id;
    const conclusion = this.detail.evidence ? this.names.textId(conclusionAt(this.results, stack, at)) : 0;
    return (
      this.rows.push({ frame: this.frameOf(stack.frames[at]), origin, evidence, link, position, blames, conclusion }) -
      1
    );
  }

  private frameOf(captured: FrameId): number {
    if (this.frameIds.get(captured) === 0) this.frameIds.set(captured, this.capturedFrames.push(captured));
    return this.frameIds.get(captured) - 1;
  }

  private blamesOf({ problems }: Judgement, at: number): number {
    let id = 0;
    for (const problem of problems) {
      if (problem.at !== at) continue;
      const earlier = this.blames[id];
      id = 1 + this.blameIds.intern(id, packed(problem), 0);
      const { cause, verdict, kind } = problem;
      this.blames[id] ??= [...earlier, { cause, verdict, kind, mark: CAUSES[cause].mark }];
    }
    return id;
  }
}

function positionOf(stack: Judgement, at: number): number {
  if (at < stack.firstUser) return spaceAt(stack, at) === Space.Kernel ? Position.Kernel : 0;
  if (at >= stack.soundLength) return Position.Disbelieved;
  return stack.root >= 0 && at > stack.root ? Position.StartUp : 0;
}

/** What else the words of `conclusionAt` depend on. */
function situationOf({ soundLength, problems, root, firstUser, links }: Judgement, at: number): number {
  const loops = at >= soundLength && problems.some(({ cause }) => cause === "cycle");
  const below = at > 0 && at !== firstUser ? links[at - 1] : 0;
  return (below << 4) | (+(at === soundLength) << 3) | (+loops << 2) | (+(at === root) << 1) | +(at === firstUser);
}
