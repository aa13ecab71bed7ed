import type { StackId } from "../../import/capture/stacks.ts";
import type { Results } from "../../judge/results.ts";
import type { ShownStacks } from "../../judge/shown-stacks.ts";
import { ORIGINS, Origin } from "../../judge/verify/judgement.ts";
import { remember } from "../../util/memo.ts";
import { printable } from "../../util/text.ts";
import { type ExportSettings, marked } from "./settings.ts";

export type Label = number;

/** The distinct names that a flame graph shows. Lists of labels are outermost first. */
export class Labels {
  /** By label: the printable name with its mark, the same without, and the origin that the mark states. */
  readonly names: string[] = [];
  readonly plainNames: string[] = [];
  readonly origins: Origin[] = [];
  private readonly byText = ORIGINS.map(() => new Map<string, Label>());
  private readonly byFunction = ORIGINS.map(() => new Map<string, Label>());
  /** By mark and frame. */
  private readonly known: (Label[] | undefined)[][] = [];

  /** `shown` changes a function's name for display. */
  constructor(
    private readonly results: Results,
    private readonly stacks: ShownStacks,
    private readonly settings: ExportSettings,
    private readonly shown: (name: string) => string = String,
  ) {}

  ofText(text: string, origin: Origin = Origin.Recorded): Label {
    return remember(this.byText[origin], text, () => {
      const plain = printable(text);
      this.plainNames.push(plain);
      this.origins.push(origin);
      return this.names.push(marked(plain, origin)) - 1;
    });
  }

  /** For the functions at a stack's leaf frame. */
  ofLeaf(stack: StackId): Label[] {
    const { stacks, results } = this;
    const [frame, mark] = [stacks.frame(stack), stacks.mark(stack)];
    this.known[mark] ??= new Array(results.capture.frames.size).fill(undefined);
    this.known[mark][frame] ??= results.names
      .functionNames(frame, this.settings.inline && !stacks.isVague(stack))
      .map((name) => this.ofFunction(name, this.settings.marks ? stacks.origin(stack) : Origin.Recorded));
    return this.known[mark][frame];
  }

  private ofFunction(name: string, origin: Origin): Label {
    const known = this.byFunction[origin];
    return known.get(name) ?? remember(known, name, (name) => this.ofText(this.shown(name), origin));
  }
}
