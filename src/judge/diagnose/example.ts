import { SiteKind } from "../../binary/code/sites.ts";
import type { Cause } from "../../profile/causes.ts";
import type { ExampleFrame } from "../../profile/diagnosis.ts";
import { Link } from "../../profile/verdicts.ts";
import { counted } from "../../util/text.ts";
import { CAUSES } from "../causes/index.ts";
import type { Results } from "../results.ts";
import type { Judgement } from "../verify/judgement.ts";
import { calledName, whyJunk } from "./evidence.ts";
import { kernelCallee } from "./kernel-evidence.ts";

/** The blamed frame of one stack, with a neighbour or two. */
export function exampleOf(results: Results, stack: Judgement, cause: Cause): ExampleFrame[] {
  const { frames } = results.capture;
  const blamed = stack.problems.find((problem) => problem.cause === cause)?.at ?? -1;
  if (blamed < 0) return [];
  const lines: ExampleFrame[] = [];
  const end = Math.min(blamed + 2, stack.length);
  // Naming a kernel frame means reading every kernel symbol.
  for (let at = Math.max(end - 2, Math.min(stack.firstUser, blamed)); at < end; at++) {
    const frame = stack.frames[at];
    const site = results.sites.of(frame);
    const isAddress = site.kind === SiteKind.Zero || site.kind === SiteKind.Unmapped;
    const note =
      at === blamed
        ? CAUSES[cause].mark
        : at > blamed && at !== stack.firstUser
          ? noteAbove(results, stack, at)
          : undefined;
    lines.push({
      function: isAddress && frames.hasAddress(frame) ? `0x${frames.hexDigits(frame, 0)}` : results.names.label(frame),
      module: site.image.module.path,
      ...(note && { note }),
    });
  }
  return lines;
}

function noteAbove(results: Results, stack: Judgement, at: number): string | undefined {
  const site = results.sites.of(stack.frames[at]);
  if (at < stack.firstUser) return `calls ${kernelCallee(results.sites, stack.frames[at]) ?? "nothing here"}`;
  const rest = stack.length - at - 1;
  if (at >= stack.soundLength && stack.links[at - 1] !== Link.Impossible) {
    return `${site.isJunk || site.isUncalled ? whyJunk(results, site) : "read from data"}${rest ? `; then ${counted(rest, "more frame")}` : ""}`;
  }
  if (!site.call || stack.links[at - 1] < Link.Skipped) return undefined;
  const callee = calledName(results, site);
  return callee ? `calls ${callee}` : "calls through a pointer";
}
