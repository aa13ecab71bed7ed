/** Puts the recording itself into an archive. */
import { OWN_FOLDER } from "../../binary/locate/manifest.ts";
import { Feature, SampleField } from "../../import/perf-data/format.ts";
import { loadPacker } from "../../import/perf-data/packing.ts";
import { DataFile } from "../../util/data-file.ts";
import { InputError, type Warn } from "../../util/errors.ts";
import type { Analysis } from "../analyze.ts";
import { writeFixed } from "../fix/fix.ts";
import { STORED_DETAIL } from "../write/detail.ts";
import { writeProfile } from "../write/profile.ts";
import type { ArchiveContents } from "./contents.ts";

const RECORDING_PATH = `${OWN_FOLDER}/recording`;
const USER_STATE_FIELDS = SampleField.UserRegisters | SampleField.UserStack;

/** One with stack copies goes in as a fixed recording with both views. That file is given back, to be closed. */
export async function addRecording(
  { manifest, files }: ArchiveContents,
  analysis: Analysis,
  keepsStackCopies: boolean,
  warn: Warn,
): Promise<DataFile | undefined> {
  const { input } = analysis;
  if (input.kind !== "perf.data")
    throw new InputError("--with-recording needs a perf.data; send text beside the archive");
  manifest.recording = RECORDING_PATH;
  const holdsMemory = input.header.events.all.some(({ fields }) => fields & USER_STATE_FIELDS);
  if (holdsMemory && !keepsStackCopies) {
    const fixed = DataFile.temporary("the fixed recording");
    const target = { write: (data: Uint8Array | string, at = fixed.size) => fixed.write(data as Uint8Array, at) };
    const packer = input.header.features.has(Feature.AuxTrace) ? undefined : await loadPacker();
    await writeFixed(input, writeProfile(analysis, STORED_DETAIL), target, { packer, onWarning: warn });
    files.set(RECORDING_PATH, fixed);
    return fixed;
  }
  if (holdsMemory) warn("the recording holds stack memory, which can include passwords, keys and the environment");
  const { file, threadFiles } = input;
  files.set(threadFiles.length ? `${RECORDING_PATH}/data` : RECORDING_PATH, file);
  for (const [index, threadFile] of threadFiles.entries()) files.set(`${RECORDING_PATH}/data.${index}`, threadFile);
  return undefined;
}
