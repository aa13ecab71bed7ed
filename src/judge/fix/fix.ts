/** Writes a recording out again with repaired, already unwound callchains. */
import { readdirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import type { SampleFilter } from "../../import/capture/capture.ts";
import type { PerfDataInput } from "../../import/open.ts";
import { encodeNoteTable } from "../../import/perf-data/fix-notes.ts";
import { refuseToOverwrite, writeAtomically } from "../../util/atomic-file.ts";
import { InputError, type Warn } from "../../util/errors.ts";
import { counted } from "../../util/text.ts";
import { type AnalyzeOptions, analyzeWithInput } from "../analyze.ts";
import { BlockWriter } from "./block-writer.ts";
import { writeRecording } from "./file.ts";
import { type FixTally, RepairedChains } from "./repaired-chains.ts";

export type FixOptions = Omit<AnalyzeOptions, keyof SampleFilter | "keepSamples">;

export interface FixResult extends Pick<FixTally, "verdicts" | "withAddedFrames"> {
  samples: number;
  bytes: number;
  /** The most frames in one chain. */
  deepest: number;
}

/** As perf makes its own: a recording tells much about the machine. */
const PRIVATE_MODE = 0o600;
const NO_FILTER = { events: undefined, pids: undefined, tids: undefined, comms: undefined };

export async function fixRecording(file: string, output: string, options: FixOptions = {}): Promise<FixResult> {
  checkOutput(output, [file, ...(options.archives ?? [])]);
  const { analysis, input } = await analyzeWithInput(file, { ...options, ...NO_FILTER, keepSamples: true });
  try {
    if (input.kind !== "perf.data") {
      throw new InputError("fix needs a perf.data, and this is text: use `stackproof stacks --repair` to repair text");
    }
    refuseToOverwrite(output, directoryFiles(file, input));
    const chains = new RepairedChains(analysis);
    const written = { bytes: 0, deepest: 0 };
    await writeAtomically(
      output,
      async (target) => {
        const out = new BlockWriter(target);
        written.deepest = await writeRecording(input, chains, out, options.onProgress);
        out.append(encodeNoteTable(chains.noteLines.keys()));
        out.flush();
        written.bytes = out.position;
      },
      PRIVATE_MODE,
    );
    if (options.onWarning) warnOfLosses(chains.tally, options.onWarning);
    const { verdicts, withAddedFrames } = chains.tally;
    return { samples: analysis.capture.samples, verdicts, withAddedFrames, ...written };
  } finally {
    analysis.close();
  }
}

function checkOutput(output: string, inputs: string[]): void {
  const existing = statSync(output, { throwIfNoEntry: false });
  if (output === "-" || existing?.isFIFO() || existing?.isSocket()) {
    throw new InputError("fix cannot write to a pipe, since a perf.data's header is filled in last: name a file");
  }
  if (existing?.isDirectory()) throw new InputError(`${output} is a directory: name a file for the output`);
  refuseToOverwrite(output, inputs);
}

/** The files of an input that is a directory, or that is the `data` file in one. */
function directoryFiles(file: string, input: PerfDataInput): string[] {
  const isDirectory = file !== "-" && statSync(file).isDirectory();
  if (!isDirectory && input.threadFiles.length === 0) return [];
  const folder = isDirectory ? file : dirname(file);
  return readdirSync(folder)
    .filter((name) => /^data(\.\d+)?$/.test(name))
    .map((name) => join(folder, name));
}

function warnOfLosses({ cut, copiesWithoutBinary, withoutNotes }: FixTally, warn: Warn): void {
  if (copiesWithoutBinary > 0) {
    warn(
      `${counted(copiesWithoutBinary, "sample")} met code that could not be unwound here, and the output has no stack ` +
        "copies to try again from. Keep the input; `stackproof check` names what is missing",
    );
  }
  if (cut > 0) warn(`${counted(cut, "sample")} had more frames than a record holds, and lost the outermost ones`);
  if (withoutNotes > 0)
    warn(`the table of notes is full: ${counted(withoutNotes, "sample")} will read back as unknown`);
}
