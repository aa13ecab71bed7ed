/** Judges what was recorded, and writes the finished recording from its spool. */
import type { Packer } from "../../import/perf-data/packing.ts";
import { BlockWriter } from "../../judge/fix/block-writer.ts";
import { writeRecording } from "../../judge/fix/file.ts";
import { writeFixed } from "../../judge/fix/fix.ts";
import { Judge } from "../../judge/judge.ts";
import { resultsOf } from "../../judge/results.ts";
import { STORED_DETAIL } from "../../judge/write/detail.ts";
import { writeProfile } from "../../judge/write/profile.ts";
import { addCommands } from "../recorder/command-lines.ts";
import { runFeature } from "./features.ts";
import type { Output } from "./output.ts";
import type { LiveReading } from "./reading.ts";
import type { Ending, Outcome, ReadingOptions, Recording } from "./recording.ts";

export async function finishRecording(
  { plan, keepsStackCopies }: Recording,
  reading: LiveReading,
  output: Output,
  ending: Ending,
  { onProgress, packer: given }: Pick<ReadingOptions, "onProgress"> & { packer: Packer },
): Promise<Outcome> {
  reading.takeHeader(runFeature(plan, ending));
  const workspace = await reading.finish();
  addCommands(workspace.capture.info.processes ?? [], ending.commands ?? []);
  const results = resultsOf(output.path, workspace, new Judge(workspace, undefined), reading.lookAhead?.names);
  const profile = writeProfile(results, STORED_DETAIL);
  const packer = reading.hasProcessorTrace ? undefined : given;
  await output.finish(async (file) => {
    // With its stack copies it is an ordinary recording, to be unwound by each reader.
    if (keepsStackCopies) await writeRecording(reading.input(), undefined, new BlockWriter(file), onProgress, packer);
    else await writeFixed(reading.input(), profile, file, { onProgress, packer });
  });
  return { results, profile, ending };
}
