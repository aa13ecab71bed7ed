import type { FrameId } from "../../binary/frames.ts";
import { CAUSES } from "../../judge/causes/index.ts";
import type { Results } from "../../judge/results.ts";
import {
  EVIDENCE,
  Evidence,
  isAdded,
  type Judgement,
  ORIGINS,
  Origin,
  type Problem,
} from "../../judge/verify/judgement.ts";
import { conclusionAt, frameFacts } from "../../query/check/evidence.ts";
import { mayCall } from "../../query/doubt.ts";
import { remember } from "../../util/memo.ts";
import { printable } from "../../util/text.ts";
import { TupleTable } from "../../util/tuple-table.ts";
import { appearanceOf } from "../export/appearance-cache.ts";
import { namedFramesAt } from "../export/settings.ts";
import { shortName } from "../terminal/layout.ts";
import { type FrameView, Tone } from "./data.ts";
import { PageFunctions } from "./functions.ts";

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
  readonly functions = new PageFunctions();
  readonly texts = new Texts();
  private readonly keys = new TupleTable();
  private readonly framesOf = new Map<number, FrameId[]>();
  private readonly blames = new Texts();

  /** `modules` has the index of each path among the page's modules. */
  constructor(
    private readonly results: Results,
    private readonly modules: Map<string, number>,
  ) {}

  heading(name: string): number {
    const fn = this.functions.idOf(name, "", "heading");
    const id = this.keys.intern(-1, fn, 0);
    this.list[id] ??= { functions: [fn], tone: Tone.Heading };
    return id;
  }

  idOf(stack: Judgement, at: number): number {
    let blame = "";
    for (const problem of stack.problems)
      if (problem.at === at) blame += `${problem.cause} ${problem.kind} ${problem.verdict} `;
    const id = this.keys.intern(stack.frames[at], situationOf(stack, at), blame ? this.blames.idOf(blame) : 0);
    if (this.list[id]) return id;
    this.list[id] = this.describe(stack, at);
    for (const fn of this.list[id].functions) remember(this.framesOf, fn, () => []).push(stack.frames[at]);
    return id;
  }

  /** Call once all frames are in. */
  noteHiding(hasSignalGap: boolean): void {
    const { results } = this;
    for (const [fn, frames] of this.framesOf) {
      const space = results.capture.frames.module(frames[0]).kind === "kernel" ? "kernel" : "user";
      if (mayCall(results, frames, hasSignalGap)) this.functions.list[fn].hidesIn = space;
    }
  }

  private describe(stack: Judgement, at: number): FrameView {
    const { results, texts } = this;
    const { frames } = results.capture;
    const [frame, origin] = [stack.frames[at], stack.origins[at]];
    const module = frames.module(frame);
    const sources = namedFramesAt(results, stack, at, at < stack.soundLength).reverse();
    const { instruction, rule, framePointer } = frameFacts(results, frame);
    const problems = stack.problems.filter((problem) => problem.at === at);
    const printedAs = frames.printed.get(frame)?.address ?? "placed";
    const isOffset = printedAs === "placed" && (module.kind === "file" || module.kind === "vdso");
    const path = module.kind === "unmapped" ? "" : module.path;
    const causes = [...new Set(problems.map(({ cause }) => cause))];
    return {
      functions: sources.map(({ name }, level) => this.functions.idOf(name, path, level > 0 ? "inlined" : "physical")),
      tone: toneOf(origin, stack.evidence[at]),
      places: sources.map(({ file, line }) => texts.idOf(file && line ? `${file}:${line}` : file)),
      module: this.modules.get(path),
      ...(printedAs !== "none" && { [isOffset ? "offset" : "address"]: frames.hexDigits(frame, 0) }),
      standing: texts.idOf(EVIDENCE[stack.evidence[at]] + (origin === Origin.Recorded ? "" : `, ${ORIGINS[origin]}`)),
      conclusion: texts.idOf(conclusionAt(results, stack, at)),
      instruction: texts.idOf(instruction?.replace(/<(.*)>$/s, (_, callee) => `<${shortName(callee, CALLEE_WIDTH)}>`)),
      rule: texts.idOf(rule),
      framePointer: texts.idOf(framePointer),
      ...(causes.length > 0 && { blames: causes.map((cause) => ({ cause, mark: texts.idOf(CAUSES[cause].mark) })) }),
      ...(problems.some(({ verdict }) => verdict === "broken") && { breaks: true }),
      ...(isStartUp(stack, at) && { startUp: true }),
      ...(problems.some(isGap) && { gap: true }),
    };
  }
}

/** All that a frame view reads from a stack besides the frame itself, in one number. */
function situationOf(stack: Judgement, at: number): number {
  const soundness = Math.sign(at - stack.soundLength) + 1;
  const loops = at >= stack.soundLength && stack.problems.some(({ cause }) => cause === "cycle");
  const place =
    (+isStartUp(stack, at) << 5) |
    (soundness << 3) |
    (+loops << 2) |
    (+(at === stack.root) << 1) |
    +(at === stack.firstUser);
  return (appearanceOf(stack, at) << 16) | ((at > 0 ? stack.links[at - 1] : 0) << 8) | place;
}

function isStartUp({ root, soundLength }: Judgement, at: number): boolean {
  return root >= 0 && at > root && at < soundLength;
}

function isGap({ kind, verdict }: Problem): boolean {
  return verdict === "broken" && (kind === "gap" || kind === "end");
}

function toneOf(origin: Origin, evidence: Evidence): Tone {
  if (evidence === Evidence.Refuted) return Tone.Refuted;
  if (isAdded(origin)) return Tone.Added;
  return evidence === Evidence.Confirmed ? Tone.Confirmed : Tone.Unchecked;
}
