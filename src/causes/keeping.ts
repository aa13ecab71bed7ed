/** When a cure must be `stackproof record`, because perf alone would lose files that the recording needs, or fill the disk. */
import { existsSync } from "node:fs";
import { basename } from "node:path";
import { isKeptFolder } from "../locate/kept.ts";
import type { Plan } from "../plan/plan.ts";
import type { CauseContext, Cure, RecordingFacts } from "./cause.ts";
import { recordCure } from "./cures.ts";

type Facts = Pick<RecordingFacts, "profile" | "locator">;

const STARTS_CONTAINER = /^(unshare|nsenter|chroot|bwrap|firejail|nsjail|runc|crun|podman|apptainer|systemd-nspawn)$/;

const TOO_MUCH_FOR_A_DISK = 2 ** 31;

function wasKept({ locator }: Facts): boolean {
  return locator.recordedHost.places.caches.some(isKeptFolder);
}

function byRecord(plan: Plan): Plan {
  return plan.fields.subcommand.length > 1
    ? plan
    : plan.without("no-buildid", "no-buildid-cache").with({ keepsFiles: true });
}

export function withKeeping(plan: Plan, facts: Facts): Plan {
  if (plan.fields.keepsFiles) return plan;
  if (plan.fields.workload.some((word) => STARTS_CONTAINER.test(basename(word)))) return byRecord(plan);
  // It compresses them, where perf can.
  const { stacks } = plan.fields;
  const copiedBytes = stacks?.mode === "dwarf" ? stacks.dumpSize * facts.profile.samples : 0;
  if (copiedBytes > TOO_MUCH_FOR_A_DISK && !plan.has("compression-level")) return byRecord(plan);
  if (!wasKept(facts)) return plan;
  const isFleeting = facts.profile.modules.some(
    ({ kind, path }) => kind === "jit" || (kind === "file" && !existsSync(path)),
  );
  // With that option, which `record` chose, older versions of perf keep no binaries.
  return isFleeting || plan.attaches ? byRecord(plan) : plan.without("buildid-mmap");
}

/** For files that were there while the recording ran, and are gone. */
export function keepingCure(context: CauseContext, text: string): Cure | undefined {
  const { planner, profile, plan } = context;
  return planner.isHere && profile.info.hostname && !wasKept(context)
    ? recordCure(context, text, byRecord(plan))
    : undefined;
}
