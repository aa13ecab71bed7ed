/** What goes wrong in unwinding stack copies, and calls that cannot have happened. */

import { isSystemFile } from "../../binary/locate/distribution.ts";
import type { Cure } from "../../profile/diagnosis.ts";
import { grouped } from "../../util/text.ts";
import { MAX_DUMP } from "../plan/plan.ts";
import { exportFlags, languageOf } from "./builds.ts";
import { type BlamedModule, type CauseContext, type CauseText, listed, mainModules, moduleName } from "./cause.ts";
import { isUnderCgo } from "./cgo.ts";
import { mendingCure, recordCure } from "./cures.ts";
import { copiesStacks, framePointerCure, obstacleToCopies, shareOf } from "./modes.ts";

const DUMP_STEP = 4096;

/** Where only a lower bound is known, anything under the most might have to be raised again. */
function dumpToSuggest(context: CauseContext): number {
  const { bytes, exact } = context.copyNeeded();
  const { dumpSize } = context.capture.info.events[context.event];
  return exact ? Math.min(Math.ceil((Math.max(bytes, dumpSize) + 512) / DUMP_STEP) * DUMP_STEP, MAX_DUMP) : MAX_DUMP;
}

function joinCure(context: CauseContext): Cure | undefined {
  return mendingCure(
    context,
    (share) => `Other samples of the same thread suggest the outer frames for ${share} of these`,
  );
}

function noWayPast(reason: string): Cure {
  return { text: `${reason} No option helps, since not all of this code keeps frame pointers or can be rebuilt to.` };
}

/** Frame pointers mend these stacks and put gaps in Go's own, which is a gain only where these are many. */
function cgoCure(context: CauseContext): Cure {
  const reason = "Go runs C code on the thread's own stack, so the goroutine's is not copied.";
  if (context.tally.samples > context.capture.samples / 3)
    return framePointerCure(context, reason) ?? noWayPast(reason);
  return {
    text: `${reason} -g reaches across if the C code keeps frame pointers, but skips the caller of every leaf function in Go.`,
  };
}

/** Where the copy's size and the stack's pages are beside the point. */
function pastAnyCopy(context: CauseContext): Cure | undefined {
  if (shareOf(context, isUnderCgo) > 1 / 2) return cgoCure(context);
  const { share, reason } = obstacleToCopies(context);
  return share > 1 / 2 ? { text: `${reason}. No option cures that without breaking other stacks.` } : undefined;
}

function shortDumpCure(context: CauseContext): Cure | undefined {
  const { bytes, exact } = context.copyNeeded();
  const { dumpSize } = context.capture.info.events[context.event];
  const need = `These stacks take ${exact ? "up to" : "at least"} ${grouped(Math.max(bytes, dumpSize))} bytes, and ${grouped(dumpSize)} were copied.`;
  const copyMore = (text: string): Cure | undefined =>
    dumpSize < MAX_DUMP - 1024
      ? recordCure(context, text, context.plan.withStacks({ mode: "dwarf", dumpSize: dumpToSuggest(context) }))
      : undefined;
  const reason = `${need} No copy can pass 64 KiB.`;
  return (
    (bytes <= MAX_DUMP ? copyMore(`${need} Copy more:`) : undefined) ??
    framePointerCure(context, reason) ??
    copyMore(`${reason} The largest holds the shallower ones:`) ??
    noWayPast(reason)
  );
}

function tablesCure(context: CauseContext, { module, frame }: BlamedModule): Cure | undefined {
  const [name, language] = [moduleName(module), languageOf(context, frame)];
  if (language === "go") return framePointerCure(context, `${name} was stripped of its unwind tables.`);
  if (isSystemFile(module.path)) {
    const text = `${name} came without unwind tables for this code. No option helps; its debug package may have them.`;
    return { text };
  }
  if (language === "assembly") {
    return { text: `This code in ${name} seems to be assembly, which gets its tables only from .cfi directives.` };
  }
  const flags = language === "rust" ? "-C force-unwind-tables=yes" : "-fasynchronous-unwind-tables";
  return { text: `Rebuild ${name} with tables:`, command: exportFlags(context, frame, flags) };
}

const blamedNames = (context: CauseContext): string =>
  listed(mainModules(context).map(({ module }) => moduleName(module)));

export const UNWINDING_CAUSES = {
  "short-dump": {
    title: "the stack was larger than the copy that perf took",
    mark: "the copy ends in this frame",
    needsOriginal: true,
    suggestion: (context) => ({ dumpSize: dumpToSuggest(context) }),
    cures: (context) => [pastAnyCopy(context) ?? shortDumpCure(context), joinCure(context)],
  },
  "unread-stack": {
    title: "the kernel stopped at a stack page that it could not read",
    mark: "the stack could not be read past here",
    needsOriginal: true,
    cures(context) {
      const reason = "The page had never been touched, was swapped out, or belongs to another stack.";
      if (!copiesStacks(context)) return [{ text: `${reason} No option changes that.` }];
      const obstacle = pastAnyCopy(context);
      if (obstacle) return [obstacle];
      const why = `${reason} A larger copy will not help.`;
      return [framePointerCure(context, why) ?? noWayPast(why), joinCure(context)];
    },
  },
  "no-unwind-info": {
    title: "code has no unwind tables",
    mark: "no unwind rule covers this address",
    cures: (context) => mainModules(context).map((entry) => tablesCure(context, entry)),
  },
  "bad-unwind-info": {
    title: "an unwind rule led to no return address",
    mark: "its unwind rule leads nowhere",
    cures: (context) => [
      {
        text: `The tables in ${blamedNames(context)} are wrong at this address, or the code was switching stacks. See the rule:`,
        command: context.again("explain", "--cause", "bad-unwind-info"),
      },
    ],
  },
  "entering-handler": {
    title: "an exception's unwinder was replacing its caller's registers with the handler's",
    mark: "overwrites its own frame here",
    isNoFault: true,
    cures: () => [
      { text: "This is the last step of a throw, and the stack no longer says who threw. No option changes that." },
    ],
  },
  "writable-code": {
    title: "the program made its code writable, so what ran may differ from the file",
    mark: "may have been patched",
    isNoFault: true,
    cures: (context) => [
      {
        text: `Frames in those pages of ${blamedNames(context)} are at best plausible, and --repair infers none through them.`,
      },
    ],
  },
  "impossible-call": {
    title: "a caller's call instruction cannot lead to its supposed callee",
    mark: "the next frame does not call this function",
    cures: (context) => [
      {
        text: "A frame between them was lost, the unwind tables are wrong, or the code was patched while running. See the instruction:",
        command: context.again("explain", "--cause", "impossible-call"),
      },
      mendingCure(context, (share) => `The machine code names the missing callers for ${share} of these`),
    ],
  },
} satisfies Record<string, CauseText>;
