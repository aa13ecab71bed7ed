import type { Task } from "../../import/capture/capture.ts";
import { describeFrame, describeHead, judgementOfSample } from "../../judge/described.ts";
import type { Results } from "../../judge/results.ts";
import { remember } from "../../util/memo.ts";
import { printableJson } from "../../util/text.ts";
import { ByteRun } from "./chunks.ts";
import { FrameText } from "./frame-text.ts";
import type { ExportSettings } from "./settings.ts";

/** A line for each sample: `describeSample` as JSON, without building the objects. */
export function* jsonl(results: Results, { repair, inline }: ExportSettings): Generator<Uint8Array> {
  const { log, tasks } = results.capture;
  const out = new ByteRun();
  const addressSpaces = new Map<Task["biases"], number>();
  let task: Task;
  const frames = new FrameText((stack, at) =>
    describeFrame(results, stack, at, task, inline)
      .map((frame) => `${printableJson(frame)},`)
      .join(""),
  );
  for (const row of log.rows()) {
    const stack = judgementOfSample(results, row, repair);
    task = tasks[row.task];
    out.addText(`${printableJson(describeHead(results, row, stack)).slice(0, -1)},"frames":[`);
    const addressSpace = remember(addressSpaces, task.biases, () => addressSpaces.size);
    const start = out.length;
    frames.write(stack, addressSpace, out);
    // The last frame takes no comma.
    if (out.length > start) out.length--;
    out.addText("]}\n");
    if (out.isFull) yield out.take();
  }
  yield out.take();
}
