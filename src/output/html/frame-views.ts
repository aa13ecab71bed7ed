import type { Results } from "../../analysis/results.ts";
import { CAUSES } from "../../causes/index.ts";
import { conclusionAt, frameFacts } from "../../diagnose/evidence.ts";
import { remember } from "../../util/memo.ts";
import { printable } from "../../util/text.ts";
import { TupleTable } from "../../util/tuple-table.ts";
import { EVIDENCE, Evidence, isAdded, type Judgement, ORIGINS, Origin, type Problem } from "../../verify/judgement.ts";
import { appearanceOf } from "../export/appearance-cache.ts";
import { namedFramesAt } from "../export/settings.ts";
import { shortName } from "../terminal/layout.ts";
import { type FrameView, Tone } from "./data.ts";

const CALLEE_WIDTH = 80;

/** Numbers distinct texts in the order first seen. */
class Texts {
  readonly list: string[] = [""];
  private readonly ids = new Map([["", 0]]);

  idOf(text = ""): number {
    return remember(this.ids, text, () => this.list.push(printable(text)) - 1);
  }
}

/** Words the evidence for each frame, once for each situation that it is found in. */
export class FrameViews {
  readonly list: FrameView[] = [];
  readonly names = new Texts();
  readonly texts = new Texts();
  private readonly keys = new TupleTable();
  private readonly blames = new Texts();

  constructor(private readonly results: Results) {}

  heading(name: string): number {
    const nameId = this.names.idOf(name);
    const id = this.keys.intern(-1, nameId, 0);
    this.list[id] ??= { names: [nameId], tone: Tone.Heading };
    return id;
  }

  idOf(stack: Judgement, at: number): number {
    let blame = "";
    for (const problem of stack.problems) if (problem.at === at) blame += `${problem.cause} ${isGap(problem)} `;
    const id = this.keys.intern(stack.frames[at], situationOf(stack, at), blame ? this.blames.idOf(blame) : 0);
    this.list[id] ??= this.describe(stack, at);
    return id;
  }

  private describe(stack: Judgement, at: number): FrameView {
    const { results, texts } = this;
    const { frames } = results.profile;
    const [frame, origin] = [stack.frames[at], stack.origins[at]];
    const module = frames.module(frame);
    const sources = namedFramesAt(results, stack, at, at < stack.soundLength).reverse();
    const { instruction, rule, framePointer } = frameFacts(results, frame);
    const problems = stack.problems.filter((problem) => problem.at === at);
    const printedAs = frames.printed.get(frame)?.address ?? "placed";
    const isOffset = printedAs === "placed" && (module.kind === "file" || module.kind === "vdso");
    return {
      names: sources.map(({ name }) => this.names.idOf(name)),
      tone: toneOf(origin, stack.evidence[at]),
      places: sources.map(({ file, line }) => texts.idOf(file && line ? `${file}:${line}` : file)),
      module: texts.idOf(module.kind === "unmapped" ? "" : module.path),
      ...(printedAs !== "none" && { [isOffset ? "offset" : "address"]: frames.hexDigits(frame, 0) }),
      standing: texts.idOf(EVIDENCE[stack.evidence[at]] + (origin === Origin.Recorded ? "" : `, ${ORIGINS[origin]}`)),
      conclusion: texts.idOf(conclusionAt(results, stack, at)),
      instruction: texts.idOf(instruction?.replace(/<(.*)>$/s, (_, callee) => `<${shortName(callee, CALLEE_WIDTH)}>`)),
      rule: texts.idOf(rule),
      framePointer: texts.idOf(framePointer),
      marks: [...new Set(problems.map(({ cause }) => texts.idOf(`${cause}: ${CAUSES[cause].mark}`)))],
      ...(problems.some(isGap) && { gap: true }),
    };
  }
}

/** All that `conclusionAt` reads from a stack besides the frame itself, in one number. */
function situationOf(stack: Judgement, at: number): number {
  const soundness = Math.sign(at - stack.soundLength) + 1;
  const loops = at >= stack.soundLength && stack.problems.some(({ cause }) => cause === "cycle");
  const place = (soundness << 3) | (+loops << 2) | (+(at === stack.root) << 1) | +(at === stack.firstUser);
  return (appearanceOf(stack, at) << 16) | ((at > 0 ? stack.links[at - 1] : 0) << 8) | place;
}

function isGap({ kind, verdict }: Problem): boolean {
  return verdict === "broken" && (kind === "gap" || kind === "end");
}

function toneOf(origin: Origin, evidence: Evidence): Tone {
  if (evidence === Evidence.Refuted) return Tone.Refuted;
  if (isAdded(origin)) return Tone.Added;
  return evidence === Evidence.Confirmed ? Tone.Confirmed : Tone.Unchecked;
}
