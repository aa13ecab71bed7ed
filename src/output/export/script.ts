import { hasFlag, judgedFramesOf, loadBiasOf } from "../../profile/frames.ts";
import { Position, type Profile, type ProfileEvent, type Thread } from "../../profile/profile.ts";
import { sampleCountOf } from "../../profile/subset.ts";
import { Origin } from "../../profile/verdicts.ts";
import { timeOf } from "../../query/samples.ts";
import { functionsAt, hexDigitsOf, threadName } from "../../query/shown-frames.ts";
import { InputError } from "../../util/errors.ts";
import { counted, printable } from "../../util/text.ts";
import { ByteRun } from "./chunks.ts";
import { FrameText } from "./frame-text.ts";
import { type ExportSettings, marked } from "./settings.ts";

/** A row of `perf report` text is printed once for each sample that it stands for. */
const MAX_COPIES = 10_000_000;

/** What `perf script` prints by default, less a tracepoint's own fields. */
export function* script(profile: Profile, settings: ExportSettings): Generator<Uint8Array> {
  const { samples, traces, threads, events } = profile;
  const all = sampleCountOf(profile);
  if (all - samples.length > MAX_COPIES)
    throw new InputError(`script would repeat this report's rows for ${counted(all, "sample")}: use folded`);
  const out = new ByteRun();
  const eventWidth = events.reduce((width, { name }) => Math.max(width, name.length), 0);
  const eventNames = events.map(({ name }) => printable(name).padStart(eventWidth));
  const stackOf = traces[`${settings.view}Stack`];
  let event: ProfileEvent;
  const frames = new FrameText((judged) => chainLines(profile, judged, event, settings));
  for (let sample = 0; sample < samples.length; sample++) {
    const trace = samples.trace[sample];
    const [eventIndex, thread] = [traces.event[trace], threads[traces.thread[trace]]];
    const stack = judgedFramesOf(profile, stackOf[trace]);
    event = events[eventIndex];
    const isChain = event.userStacks !== "none" || event.kernelStacks || stack.length > 1;
    const start = lineStart(profile, thread, sample, isChain);
    for (let left = samples.count[sample], periodLeft = samples.period[sample]; left > 0; left--) {
      const period = Math.ceil(periodLeft / left);
      periodLeft -= period;
      out.addText(`${start}${String(period).padStart(10)} ${eventNames[eventIndex]}: ${isChain ? "\n" : ""}`);
      if (isChain) frames.write(stack, eventIndex, out);
      else if (stack.length > 0) out.addText(loneAddress(profile, stack[0], thread, settings));
      out.addText("\n");
      if (out.isFull) yield out.take();
    }
  }
  yield out.take();
}

function lineStart(profile: Profile, thread: Thread, sample: number, isChain: boolean): string {
  const comm = printable(threadName(thread)).padStart(isChain ? 0 : 16);
  const cpu = profile.samples.cpu[sample] < 0 ? "" : `[${String(profile.samples.cpu[sample]).padStart(3, "0")}] `;
  const time = timeOf(profile, sample).padStart(10, "0");
  return `${comm} ${String(thread.tid).padStart(5)} ${cpu}${time.slice(0, -9).padStart(5)}.${time.slice(-9, -3)}: `;
}

/** As perf does, gives offsets in the file, and steps back into the call only where it unwinds a stack copy. */
function chainLines(profile: Profile, judged: number, event: ProfileEvent, settings: ExportSettings): string {
  const { frame: frameOf, position } = profile.judgedFrames;
  const frame = frameOf[judged];
  const isPlaced =
    profile.modules[profile.frames.module[frame]].kind !== "unmapped" && !hasFlag(profile, frame, "Unplaced");
  const pastCall = Number(hasFlag(profile, frame, "Return"));
  const back =
    event.userStacks === "dwarf" && !profile.recording.fixed && !(position[judged] & Position.Kernel) && isPlaced
      ? pastCall
      : 0;
  return frameLines(profile, judged, settings, -back, pastCall - back)
    .map((line) => `\t${line}\n`)
    .join("");
}

function loneAddress(profile: Profile, judged: number, thread: Thread, settings: ExportSettings): string {
  const bias = loadBiasOf(profile, profile.judgedFrames.frame[judged], thread);
  return ` ${frameLines(profile, judged, { ...settings, inline: false, hideRuntime: false }, bias, 0)[0]}`;
}

function frameLines(
  profile: Profile,
  judged: number,
  settings: ExportSettings,
  bias: number,
  pastLookup: number,
): string[] {
  const { frames, judgedFrames, modules, texts } = profile;
  const frame = judgedFrames.frame[judged];
  const hasAddress = !hasFlag(profile, frame, "NoAddress");
  const address = (hasAddress ? hexDigitsOf(profile, frame, bias) : "0").padStart(16);
  const functions = functionsAt(profile, judged, settings);
  // A return address that was planted at a function's first byte is named for that function, even a step back.
  const distance =
    hasAddress && functions.at(-1)?.symbol ? `+0x${Math.max(frames.distance[frame] + pastLookup, 0).toString(16)}` : "";
  const origin = settings.marks ? judgedFrames.origin[judged] : Origin.Recorded;
  return functions.map(({ symbol, inlined }) => {
    // As in perf's text, whose readers take a function's tier and file from its name.
    const shown = marked(texts[frames.jitSymbol[frame]] || symbol || "[unknown]", origin);
    return printable(
      `${address} ${shown}${symbol ? distance : ""} (${inlined ? "inlined" : modules[frames.module[frame]].path})`,
    );
  });
}
