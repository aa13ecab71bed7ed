/** Cures that change between frame pointers and stack copies. Each is given only if the code shows that it would work. */

import { FrameState } from "../../binary/code/frame-state.ts";
import { callsC, switchesStacks } from "../../binary/code/go-runtime.ts";
import { type Site, SiteKind } from "../../binary/code/sites.ts";
import { Role } from "../../binary/frames.ts";
import { isSystemFile } from "../../binary/locate/distribution.ts";
import { isReadFromMemory } from "../../binary/runtimes/index.ts";
import type { Cure } from "../../profile/diagnosis.ts";
import { counted, percent } from "../../util/text.ts";
import { termOf } from "../plan/events.ts";
import { MAX_DUMP, type Plan } from "../plan/plan.ts";
import { frameFlagsFor } from "./builds.ts";
import { type BlamedStack, type CauseContext, listed, moduleName } from "./cause.ts";
import { CGO_FRAME_FLAGS, CGO_FRAME_SETTINGS, isUnderCgo, lacksCgoFlags } from "./cgo.ts";
import { MAY_REMAIN, recordAfterCure, recordCure } from "./cures.ts";

/** A sample must fit in a 64 KiB record. */
const DEEPEST_CHAIN = 8000;

export function shareOf({ stacks }: CauseContext, test: (stack: BlamedStack) => boolean): number {
  const sum = (some: BlamedStack[]): number => some.reduce((total, { samples }) => total + samples, 0);
  return sum(stacks().filter(test)) / (sum(stacks()) || 1);
}

export function copiesStacks({ capture, event, plan }: CauseContext): boolean {
  // A fixed file's events no longer say. A depth limit on an event switches its copy off.
  const wasAsked = plan.fields.stacks?.mode === "dwarf" && !plan.events.some((event) => termOf(event, "max-stack"));
  return capture.info.events[event]?.userStacks === "dwarf" || (capture.info.fixed === true && wasAsked);
}

const OTHER_STACK = "runs code on the thread's own stack, and a copy holds only one stack";

/** Why no stack copy would get past a frame, to follow a module's name. */
function obstacleIn({ kind, row, state, routine }: Site): string | undefined {
  if (kind !== SiteKind.Code) return undefined;
  if (switchesStacks(routine)) return OTHER_STACK;
  const isOpaque = !row && state !== FrameState.Framed;
  return isOpaque ? "has functions with no unwind rules; assembly gets them from .cfi directives" : undefined;
}

/** The share of a cause's samples that stack copies could not make whole, and the commonest reason. */
export function obstacleToCopies(context: CauseContext): { share: number; reason?: string } {
  const firstIn = (stack: BlamedStack): Site | undefined =>
    obstacleIn(stack.blamed)
      ? stack.blamed
      : stack.sites.find(({ routine, code }) => switchesStacks(routine) || (code?.isGo && isUnderCgo(stack)));
  const site = context.stacks().map(firstIn).find(Boolean);
  const reason = site && `${moduleName(site.image.module)} ${obstacleIn(site) ?? OTHER_STACK}`;
  return { share: shareOf(context, (stack) => firstIn(stack) !== undefined), reason };
}

/** The copy is the largest, since a broken chain does not show how deep its stack is. */
export function dwarfCure(context: CauseContext, text: string): Cure | undefined {
  if (copiesStacks(context)) return undefined;
  if (shareOf(context, ({ blamed }) => lacksCgoFlags(blamed)) > 1 / 2) {
    const why = "Stack copies do not lead from C code back into Go.";
    return { text: `${why} Rebuild the C code with frame pointers:`, command: `export ${CGO_FRAME_SETTINGS}` };
  }
  const { share, reason } = obstacleToCopies(context);
  if (share > 1 / 2) return { text: `Stack copies would not help with ${percent(share, 1)} of these: ${reason}.` };
  const caveat = share > MAY_REMAIN ? `${percent(share, 1)} of these will stay broken, since ${reason}. ` : "";
  return recordCure(context, caveat + text, context.plan.withStacks({ mode: "dwarf", dumpSize: MAX_DUMP }));
}

export function deeperLimit(depth: number): number {
  return Math.min(2 ** Math.ceil(Math.log2(8 * depth)), DEEPEST_CHAIN);
}

export function withDepth({ planner, plan }: CauseContext, depth: number): Plan {
  return planner.withNamedEvents(plan).withStacks({ mode: "fp", depth });
}

/** The same, after raising the kernel's limit. */
export function sysctlCure(context: CauseContext, text: string, depth: number): Cure {
  const { command } = recordAfterCure(context, text, withDepth(context, depth));
  return { text, command: `sudo sysctl kernel.perf_event_max_stack=${depth} && ${command}` };
}

/** A leaf with no frame only hides its caller, which repair puts back. So does an older Go's way into C. */
function derailsWalk({ kind, state, role, routine }: Site): boolean {
  if (kind !== SiteKind.Code || state === FrameState.Framed || callsC(routine)) return false;
  return state !== FrameState.Untouched || role === Role.Return;
}

/** For stacks that no copy can hold. `reason` says why. */
export function framePointerCure(context: CauseContext, reason: string): Cure | undefined {
  // Without stack copies, the runtime's own frames would be lost.
  if (context.capture.modules.some(isReadFromMemory)) return undefined;
  const { planner, plan, stacks } = context;
  const isFrameless = ({ sites }: BlamedStack): boolean => sites.some(derailsWalk);
  const frameless =
    shareOf(context, isFrameless) > MAY_REMAIN ? stacks().flatMap(({ sites }) => sites.filter(derailsWalk)) : [];
  const flagsOf = (site: Site): string | undefined => {
    if (isSystemFile(site.image.module.path)) return undefined;
    return lacksCgoFlags(site) ? CGO_FRAME_FLAGS : frameFlagsFor(context, site.frame);
  };
  if (shareOf(context, ({ sites }) => sites.some((site) => derailsWalk(site) && !flagsOf(site))) > MAY_REMAIN)
    return undefined;

  const own = frameless.filter(flagsOf);
  const names = listed([...new Set(own.map(({ image }) => moduleName(image.module)))]);
  const step = own.length
    ? `Rebuild ${names} with ${flagsOf(own.find(lacksCgoFlags) ?? own[0])}, then record frame pointers`
    : "The code keeps frame pointers, so record those";
  const { maxStack } = planner.allowance();
  if (shareOf(context, ({ sites }) => sites.length >= maxStack) > MAY_REMAIN) {
    return sysctlCure(
      context,
      `${reason} ${step}, with room for more than ${counted(maxStack, "frame")}:`,
      DEEPEST_CHAIN,
    );
  }
  return (own.length ? recordAfterCure : recordCure)(context, `${reason} ${step}:`, plan.withStacks({ mode: "fp" }));
}
