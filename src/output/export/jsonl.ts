import { judgedFramesOf } from "../../profile/frames.ts";
import type { Profile, Thread } from "../../profile/profile.ts";
import { describeFrame, describeHead } from "../../query/samples.ts";
import { printableJson } from "../../util/text.ts";
import { ByteRun } from "./chunks.ts";
import { FrameText } from "./frame-text.ts";
import type { ExportSettings } from "./settings.ts";

/** A line for each sample: `describeSample` as JSON, without building the objects. */
export function* jsonl(profile: Profile, settings: ExportSettings): Generator<Uint8Array> {
  const { samples, traces, threads } = profile;
  const stackOf = traces[`${settings.view}Stack`];
  const out = new ByteRun();
  let thread: Thread;
  const frames = new FrameText((judged) =>
    describeFrame(profile, judged, thread, settings)
      .map((frame) => `${printableJson(frame)},`)
      .join(""),
  );
  for (let sample = 0; sample < samples.length; sample++) {
    const trace = samples.trace[sample];
    thread = threads[traces.thread[trace]];
    out.addText(`${printableJson(describeHead(profile, sample, settings.view)).slice(0, -1)},"frames":[`);
    const start = out.length;
    frames.write(judgedFramesOf(profile, stackOf[trace]), thread.addressSpace, out);
    // The last frame takes no comma.
    if (out.length > start) out.length--;
    out.addText("]}\n");
    if (out.isFull) yield out.take();
  }
  yield out.take();
}
