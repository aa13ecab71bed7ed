import { hasFlag } from "../../profile/frames.ts";
import { type Blame, Position, type Profile } from "../../profile/profile.ts";
import { EVIDENCE, Evidence, isAdded, ORIGINS, Origin } from "../../profile/verdicts.ts";
import { functionsAt, hexDigitsOf } from "../../query/shown-frames.ts";
import { remember } from "../../util/memo.ts";
import { printable } from "../../util/text.ts";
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

/** What the page shows of each judged frame. */
export class FrameViews {
  readonly list: FrameView[] = [];
  readonly functions = new PageFunctions();
  readonly texts = new Texts();
  private readonly headings = new Map<string, number>();
  private readonly hasSignalGap: boolean;

  /** `modules` has the index of each path among the page's modules. */
  constructor(
    private readonly profile: Profile,
    private readonly modules: Map<string, number>,
    private readonly hideRuntime = false,
  ) {
    this.hasSignalGap = profile.outcomes.some(({ causes }) => causes.includes("signal-gap"));
  }

  heading(name: string): number {
    return remember(
      this.headings,
      name,
      () => this.list.push({ functions: [this.functions.idOf(name, "", "heading")], tone: Tone.Heading }) - 1,
    );
  }

  /** None for a hidden frame. */
  ofFrame(judged: number): number[] {
    const { profile, texts, hideRuntime } = this;
    const { judgedFrames, frames } = profile;
    const [frame, origin, evidence, position] = (["frame", "origin", "evidence", "position"] as const).map(
      (column) => judgedFrames[column][judged],
    );
    const sources = functionsAt(profile, judged, { inline: !(position & Position.Disbelieved), hideRuntime }).reverse();
    if (sources.length === 0) return [];
    const module = profile.modules[frames.module[frame]];
    const blames = profile.blames[judgedFrames.blames[judged]];
    const isOffset = !hasFlag(profile, frame, "Unplaced") && (module.kind === "file" || module.kind === "vdso");
    const path = module.kind === "unmapped" ? "" : module.path;
    const marks = new Map(blames.map(({ cause, mark }) => [cause, texts.idOf(mark)]));
    const functions = sources.map(({ name }, level) =>
      this.functions.idOf(name, path, level > 0 ? "inlined" : "physical"),
    );
    if (this.hasSignalGap || !hasFlag(profile, frame, "CallsNothing")) {
      for (const fn of functions) this.functions.list[fn].hidesIn = position & Position.Kernel ? "kernel" : "user";
    }
    const view: FrameView = {
      functions,
      tone: toneOf(origin, evidence),
      places: sources.map(({ file, line }) => texts.idOf(file && line ? `${file}:${line}` : file)),
      module: this.modules.get(path),
      ...(!hasFlag(profile, frame, "NoAddress") && { [isOffset ? "offset" : "address"]: hexDigitsOf(profile, frame) }),
      standing: texts.idOf(EVIDENCE[evidence] + (origin === Origin.Recorded ? "" : `, ${ORIGINS[origin]}`)),
      conclusion: texts.idOf(profile.texts[judgedFrames.conclusion[judged]]),
      instruction: texts.idOf(
        profile.texts[frames.instruction[frame]].replace(
          /<(.*)>$/s,
          (_, callee) => `<${shortName(callee, CALLEE_WIDTH)}>`,
        ),
      ),
      rule: texts.idOf(profile.texts[frames.rule[frame]]),
      framePointer: texts.idOf(profile.texts[frames.framePointer[frame]]),
      ...(marks.size > 0 && { blames: [...marks].map(([cause, mark]) => ({ cause, mark })) }),
      ...(blames.some(({ verdict }) => verdict === "broken") && { breaks: true }),
      ...(position & Position.StartUp && { startUp: true }),
      ...(blames.some(isGap) && { gap: true }),
    };
    return [this.list.push(view) - 1];
  }
}

function isGap({ kind, verdict }: Blame): boolean {
  return verdict === "broken" && (kind === "gap" || kind === "end");
}

function toneOf(origin: number, evidence: number): Tone {
  if (evidence === Evidence.Refuted) return Tone.Refuted;
  if (isAdded(origin)) return Tone.Added;
  return evidence === Evidence.Confirmed ? Tone.Confirmed : Tone.Unchecked;
}
