import { Role } from "../../binary/frames.ts";
import type { Capture } from "../../import/capture/capture.ts";
import type { FrameList } from "../../import/capture/frame-list.ts";
import { packStep, Step } from "../../import/capture/stacks.ts";
import type { TraceId } from "../../import/capture/traces.ts";
import type { FixNotes } from "../../import/records.ts";
import { remember } from "../../util/memo.ts";
import type { Annotator } from "../verify/annotator.ts";
import type { Draft } from "../verify/judgement.ts";
import { restoreJudgement } from "./version-1-notes.ts";

/** The notes that `stackproof fix` left on a file's samples. */
export class FixedStacks implements Annotator {
  private readonly notes: FixNotes[] = [];
  private readonly tags = new Map<FixNotes, number>();

  constructor(private readonly capture: Capture) {}

  get isEmpty(): boolean {
    return this.notes.length === 0;
  }

  /** Gives the trace's tag. A chain cannot say which of its addresses a signal interrupted, but the notes do. */
  annotate(notes: FixNotes, { frames, steps, length }: FrameList): number {
    const table = this.capture.frames;
    for (const at of notes.interrupted) {
      if (at >= 0 && at < length)
        frames[at] = table.intern(table.image(frames[at]), table.offset(frames[at]), Role.Instruction);
    }
    if (notes.interrupted.length > 0) steps.fill(packStep(Step.Given), 0, length);
    return remember(this.tags, notes, () => this.notes.push(notes) - 1);
  }

  concerns(trace: TraceId): boolean {
    return this.capture.traces.tag(trace) !== undefined;
  }

  replace(trace: TraceId, draft: Draft): boolean {
    const tag = this.capture.traces.tag(trace);
    if (tag !== undefined) restoreJudgement(this.capture, trace, this.notes[tag], draft);
    return tag !== undefined;
  }
}
