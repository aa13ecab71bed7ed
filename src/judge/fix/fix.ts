/** Writes a recording out again with repaired, already unwound callchains, and with its profile. */

import { readdirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import type { PerfDataInput } from "../../import/open.ts";
import type { Packer } from "../../import/perf-data/packing.ts";
import type { Profile } from "../../profile/profile.ts";
import { NO_FILTER, type SampleFilter } from "../../profile/sample-filter.ts";
import { storedBytesOf } from "../../profile/stored.ts";
import { withRepairedOnly } from "../../profile/subset.ts";
import { withTailCalls } from "../../profile/tail-calls.ts";
import { type OutputFile, refuseToOverwrite, writeAtomically } from "../../util/atomic-file.ts";
import { InputError, type Warn } from "../../util/errors.ts";
import { counted } from "../../util/text.ts";
import { withProfiles } from "../load.ts";
import type { OpenOptions } from "../open.ts";
import { STORED_DETAIL } from "../write/detail.ts";
import { BlockWriter } from "./block-writer.ts";
import { type ReadInput, writeRecording } from "./file.ts";
import { RepairedChains } from "./repaired-chains.ts";

export interface FixOptions extends Omit<OpenOptions, keyof SampleFilter | "time"> {
  tailCalls?: boolean;
}

export interface FixResult {
  profile: Profile;
  bytes: number;
  /** The most frames in one chain. */
  deepest: number;
}

/** As perf makes its own: a recording tells much about the machine. */
const PRIVATE_MODE = 0o600;

export async function fixRecording(file: string, output: string, options: FixOptions = {}): Promise<FixResult> {
  checkOutput(output, [file, ...(options.archives ?? [])]);
  return withProfiles(file, { ...options, ...NO_FILTER }, async (source, { input }) => {
    if (input.kind !== "perf.data") {
      throw new InputError("fix needs a perf.data, and this is text: use `stackproof stacks --repair` to repair text");
    }
    refuseToOverwrite(output, directoryFiles(file, input));
    const judged = await source({ ...STORED_DETAIL, onlyView: "repaired" });
    const profile = withRepairedOnly(options.tailCalls ? withTailCalls(judged) : judged);
    let result!: FixResult;
    const write = async (target: OutputFile): Promise<void> => {
      result = await writeFixed(input, profile, target, options);
    };
    await writeAtomically(output, write, PRIVATE_MODE);
    return result;
  });
}

/** The input's records with the profile's repaired stacks as their chains, and then the profile. */
export async function writeFixed(
  input: ReadInput,
  profile: Profile,
  target: Pick<OutputFile, "write">,
  options: Pick<FixOptions, "onProgress" | "onWarning"> & { packer?: Packer },
): Promise<FixResult> {
  const chains = new RepairedChains(profile);
  const out = new BlockWriter(target);
  const deepest = await writeRecording(input, chains, out, options.onProgress, options.packer);
  for (const piece of storedBytesOf(profile)) out.append(piece);
  out.flush();
  if (options.onWarning) warnOfLosses(chains, options.onWarning);
  return { profile, bytes: out.position, deepest };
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

function warnOfLosses({ cut, copiesWithoutBinary }: RepairedChains, warn: Warn): void {
  if (copiesWithoutBinary > 0) {
    warn(
      `${counted(copiesWithoutBinary, "sample")} met code that could not be unwound here, and the output has no stack ` +
        "copies to try again from. Keep the input; `stackproof check` names what is missing",
    );
  }
  if (cut > 0)
    warn(`${counted(cut, "sample")} had more frames than a record holds, so other viewers lack the outermost ones`);
}
