/** What goes wrong in unwinding stack copies, and calls that cannot have happened. */

import { MAX_DUMP } from "../plan/perf-command.ts";
import { grouped, percent } from "../util/text.ts";
import { type CauseContext, type CauseText, type Cure, listed, mainModules, moduleName, repairCure } from "./cause.ts";

const DUMP_STEP = 4096;

function dumpToSuggest(context: CauseContext): number {
  const { bytes, exact } = context.copyNeeded();
  const { dumpSize } = context.profile.info.events[context.event];
  const wanted = exact ? bytes + 512 : Math.max(bytes + DUMP_STEP, 2 * dumpSize);
  return Math.min(Math.ceil(wanted / DUMP_STEP) * DUMP_STEP, MAX_DUMP);
}

function joinCures(context: CauseContext): Cure[] {
  const { mended, samples } = context.tally;
  const share = mended === samples ? "all" : percent(mended, samples);
  return mended > 0 ? [repairCure(context, `Other samples of the same thread complete ${share} of these:`)] : [];
}

function framePointerCure({ perf }: CauseContext, reason: string): Cure {
  return {
    text: `${reason} Build with -fno-omit-frame-pointer and record those instead:`,
    command: `${perf.withCallGraph("fp")}`,
  };
}

const blamedNames = (context: CauseContext): string =>
  listed(mainModules(context).map(({ module }) => moduleName(module)));

export const UNWINDING_CAUSES = {
  "short-dump": {
    title: "the stack was larger than the copy that perf took",
    mark: "the copy ends in this frame",
    needsOriginal: true,
    suggestion: (context) => ({ dumpSize: dumpToSuggest(context) }),
    cures(context) {
      const { bytes, exact } = context.copyNeeded();
      const { dumpSize } = context.profile.info.events[context.event];
      const need = `These stacks take ${exact ? "up to" : "at least"} ${grouped(Math.max(bytes, dumpSize))} bytes, and ${grouped(dumpSize)} were copied.`;
      const command = `${context.perf.withCallGraph(`dwarf,${dumpToSuggest(context)}`)}`;
      const isHopeless = bytes > MAX_DUMP || dumpSize >= MAX_DUMP - 1024;
      const cure = isHopeless
        ? framePointerCure(context, `${need} No copy can pass 64 KiB.`)
        : { text: `${need} Copy more:`, command };
      return [cure, ...joinCures(context)];
    },
  },
  "unread-stack": {
    title: "the kernel stopped at a stack page that it could not read",
    mark: "the stack could not be read past here",
    needsOriginal: true,
    cures(context) {
      const reason = "The page had never been touched, was swapped out, or belongs to another stack.";
      const hasCopies = context.profile.info.events[context.event].dumpSize > 0;
      if (!hasCopies) return [{ text: `${reason} No option changes that.` }];
      return [
        framePointerCure(context, `${reason} A larger copy will not help, but frame pointers step over it.`),
        ...joinCures(context),
      ];
    },
  },
  "no-unwind-info": {
    title: "code has no unwind tables",
    mark: "no unwind rule covers this address",
    cures: (context) => [
      {
        text: `Rebuild ${blamedNames(context)} with tables; assembly needs .cfi directives instead:`,
        command:
          'export CFLAGS="$CFLAGS -fasynchronous-unwind-tables" CXXFLAGS="$CXXFLAGS -fasynchronous-unwind-tables"',
      },
    ],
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
  "impossible-call": {
    title: "a caller's call instruction cannot lead to its supposed callee",
    mark: "the next frame does not call this function",
    cures: (context) => [
      {
        text: "A frame between them was lost, the unwind tables are wrong, or the code was patched while running. See the instruction:",
        command: context.again("explain", "--cause", "impossible-call"),
      },
      ...(context.tally.mended > 0 ? [repairCure(context, "Put back the callers that the machine code names:")] : []),
    ],
  },
} satisfies Record<string, CauseText>;
