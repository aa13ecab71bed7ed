/** What a recording's header says of the machine and the command. */

import { hostname, machine, release } from "node:os";
import { Feature, MAX_RECORD_BYTES } from "../../import/perf-data/format.ts";
import { featureRecord, featureText, u32s } from "../../import/perf-data/made-records.ts";
import type { Plan } from "../../judge/plan/plan.ts";
import { UNKNOWN_COMMAND } from "../../judge/plan/recorded.ts";
import type { RecordingInfo } from "../../profile/recording-info.ts";
import { onlineCpus } from "../recorder/cpus.ts";
import type { RunEnd } from "../recorder/protocol.ts";

export function machineFeatures(): Uint8Array[] {
  const cpus = onlineCpus();
  return [
    featureRecord(Feature.Hostname, featureText(hostname())),
    featureRecord(Feature.KernelRelease, featureText(release())),
    featureRecord(Feature.Arch, featureText(machine())),
    featureRecord(Feature.CpuCount, u32s(Math.max(...cpus.map(({ number }) => number)) + 1, cpus.length)),
  ];
}

/** Cures are made from it. A command that is too long for a record gives way to a placeholder. */
export function commandFeature(plan: Plan): Uint8Array {
  const recordOf = (shown: Plan): Uint8Array => {
    const words = shown.with({ keepsFiles: true }).command();
    return featureRecord(Feature.CommandLine, u32s(words.length), Buffer.concat(words.map(featureText)));
  };
  const whole = recordOf(plan);
  if (whole.length <= MAX_RECORD_BYTES) return whole;
  return recordOf(plan.with({ workload: [UNKNOWN_COMMAND], pids: plan.fields.pids.slice(0, 1) }));
}

/** What was measured of the run, and how the command ended. */
export function runFeature(plan: Plan, end: RunEnd): Uint8Array {
  const { status, signal, wallNs, usage, observedNs, counts, isPaced, wasCrowded, gaugeNs } = end;
  const facts: Pick<RecordingInfo, "run" | "exit"> = {
    run: {
      ...{
        wallNs,
        observedNs,
        isPaced,
        wasSlowed: end.wasSlowed || end.thinnedSamples > 0,
        wasCrowded,
        gaugeNs,
        counts: counts?.map(({ value, runningNs }) => ({ value, runningNs })),
      },
      cpuNs: usage ? usage.userNs + usage.systemNs : null,
      systemNs: usage?.systemNs,
      switches: usage && usage.voluntarySwitches + usage.involuntarySwitches,
    },
    exit: !plan.attaches && (status ?? signal) !== null ? { status, signal } : undefined,
  };
  return featureRecord(Feature.Run, featureText(JSON.stringify(facts)));
}
