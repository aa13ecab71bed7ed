/** Writes the finished recording from its spool. */
import type { Packer } from "../../import/perf-data/packing.ts";
import { BlockWriter } from "../../judge/fix/block-writer.ts";
import { writeRecording } from "../../judge/fix/file.ts";
import { Judge } from "../../judge/judge.ts";
import { type Results, resultsOf } from "../../judge/results.ts";
import type { Output } from "./output.ts";
import type { LiveReading } from "./reading.ts";
import type { Ending, ReadingOptions } from "./recording.ts";

export async function finishRecording(
  reading: LiveReading,
  output: Output,
  _ending: Ending,
  options: ReadingOptions,
  packer: Packer,
): Promise<Results> {
  const workspace = await reading.finish();
  const results = resultsOf(output.path, workspace, new Judge(workspace, undefined));
  await output.finish(async (file) => {
    const out = new BlockWriter(file);
    await writeRecording(
      reading.input(),
      undefined,
      out,
      options.onProgress,
      reading.hasProcessorTrace ? undefined : packer,
    );
    out.flush();
  });
  return results;
}
