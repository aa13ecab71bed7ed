/** All that the fuzzer damages. `target.ts` says what a target is. */
import { archiveTargets } from "./archives.ts";
import { debugFileTargets } from "./debug-files.ts";
import { goTargets } from "./go.ts";
import { jitTargets } from "./jit.ts";
import { kernelTargets } from "./kernel.ts";
import { nativeSubjects, nativeTargets } from "./native.ts";
import { recordingTargets } from "./recordings.ts";
import { textTargets } from "./text.ts";

export function makeTargets(folder) {
  const subjects = nativeSubjects(folder);
  const targets = [
    ...nativeTargets(folder, subjects),
    ...debugFileTargets(folder),
    ...recordingTargets(folder, subjects),
    ...textTargets(folder, subjects),
    ...jitTargets(folder),
    ...goTargets(folder),
    ...kernelTargets(folder),
  ];
  const archived = ["jitdump", "kallsyms"].map((kind) => targets.find((target) => target.kind === kind));
  return [...targets, ...archiveTargets(folder, subjects, archived)];
}
