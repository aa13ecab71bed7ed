import type { Analysis } from "../../analysis/analysis.ts";
import { isVague } from "../../analysis/described.ts";
import type { FrameId } from "../../profile/frames.ts";
import { remember } from "../../util/memo.ts";
import { printable } from "../../util/text.ts";
import { type Judgement, ORIGINS, Origin } from "../../verify/judgement.ts";
import { AppearanceCache } from "./appearance-cache.ts";
import { isAdded, marked } from "./settings.ts";

export type Label = number;

/** The distinct names that a flame graph shows. Lists of labels are outermost first. */
export class Labels {
  /** By label: the printable name with its mark, the same without, and the origin that the mark states. */
  readonly names: string[] = [];
  readonly plainNames: string[] = [];
  readonly origins: Origin[] = [];
  private readonly byText = ORIGINS.map(() => new Map<string, Label>());
  private readonly byFunction = ORIGINS.map(() => new Map<string, Label>());
  private readonly recorded: (Label[] | undefined)[];
  private readonly added = new AppearanceCache((stack, at) =>
    this.labelFrame(stack.frames[at], this.inline && !isVague(stack, at), stack.origins[at]),
  );

  /** `shown` changes a function's name for display. */
  constructor(
    private readonly analysis: Analysis,
    private readonly inline: boolean,
    private readonly shown: (name: string) => string = String,
  ) {
    this.recorded = new Array(analysis.profile.frames.size).fill(undefined);
  }

  ofText(text: string, origin: Origin = Origin.Recorded): Label {
    return remember(this.byText[origin], text, () => {
      const plain = printable(text);
      this.plainNames.push(plain);
      this.origins.push(origin);
      return this.names.push(marked(plain, origin)) - 1;
    });
  }

  ofRecorded(frame: FrameId): Label[] {
    this.recorded[frame] ??= this.labelFrame(frame, this.inline, Origin.Recorded);
    return this.recorded[frame];
  }

  ofFrame(stack: Judgement, at: number): Label[] {
    return isAdded(stack.origins[at]) ? this.added.get(stack, at) : this.ofRecorded(stack.frames[at]);
  }

  ofFrames(stack: Judgement, start: number, end: number): Label[] {
    const labels: Label[] = [];
    for (let at = end - 1; at >= start; at--) labels.push(...this.ofFrame(stack, at));
    return labels;
  }

  private labelFrame(frame: FrameId, inline: boolean, origin: Origin): Label[] {
    const { names } = this.analysis;
    const physical = names.label(frame);
    const labels = [this.ofFunction(physical, origin)];
    if (inline) for (const name of names.inlinedNames(frame)) labels.push(this.ofFunction(name || physical, origin));
    return labels;
  }

  private ofFunction(name: string, origin: Origin): Label {
    const known = this.byFunction[origin];
    return known.get(name) ?? remember(known, name, (name) => this.ofText(this.shown(name), origin));
  }
}
