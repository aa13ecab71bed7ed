/** When a cure must be `stackproof record`, because perf alone would lose files that the recording needs, or fill the disk. */
import { existsSync } from "node:fs";
import { basename } from "node:path";
import { isKept } from "../../binary/locate/kept.ts";
import type { Module } from "../../binary/module.ts";
import type { Cure } from "../../profile/diagnosis.ts";
import type { Plan } from "../plan/plan.ts";
import { UNKNOWN_COMMAND } from "../plan/recorded.ts";
import type { CauseContext, RecordingFacts } from "./cause.ts";
import { recordCure } from "./cures.ts";

type Facts = Pick<RecordingFacts, "capture" | "locator">;

const STARTS_CONTAINER = /^(unshare|nsenter|chroot|bwrap|firejail|nsjail|runc|crun|podman|apptainer|systemd-nspawn)$/;

/** Beyond this, stack copies should be compressed, which `record` sees to where perf can. */
const TOO_MUCH_FOR_A_DISK = 2 ** 31;

function wasKept({ locator }: Facts): boolean {
  return locator.recordedHost.places.caches.some(isKept);
}

function byRecord(plan: Plan): Plan {
  return plan.fields.subcommand.length > 1
    ? plan
    : plan.without("no-buildid", "no-buildid-cache").with({ keepsFiles: true });
}

export function withKeeping(plan: Plan, facts: Facts): Plan {
  const { keepsFiles, workload, stacks } = plan.fields;
  if (keepsFiles) return plan;
  if (workload.some((word) => STARTS_CONTAINER.test(basename(word)))) return byRecord(plan);
  // An unknown command may start one too, and perf would again not store which settings the runtime was given.
  const { info, modules } = facts.capture;
  if (workload.includes(UNKNOWN_COMMAND) && !info.printed && modules.some(({ kind }) => kind === "jit"))
    return byRecord(plan);
  const kept = wasKept(facts);
  if (kept && (plan.attaches || modules.some(isFleeting))) return byRecord(plan);
  // With either of these, which `record` chose, perf 6.1 keeps no binaries. Stack copies are too large to do without -z.
  if (kept && stacks?.mode === "dwarf" && plan.has("compression-level")) return byRecord(plan);
  const plain = kept ? plan.without("buildid-mmap", "compression-level") : plan;
  const copiedBytes = stacks?.mode === "dwarf" ? stacks.dumpSize * facts.capture.samples : 0;
  return copiedBytes > TOO_MUCH_FOR_A_DISK && !plain.has("compression-level") ? byRecord(plan) : plain;
}

function isFleeting({ kind, path }: Module): boolean {
  return kind === "jit" || (kind === "file" && !existsSync(path));
}

/** For files that were there while the recording ran, and are gone. */
export function keepingCure(context: CauseContext, text: string): Cure | undefined {
  const { planner, capture, plan } = context;
  return planner.isHere && capture.info.hostname && !wasKept(context)
    ? recordCure(context, text, byRecord(plan))
    : undefined;
}
