/** What only text shows, or fails to show. */
import { SIGNED } from "../../binary/module.ts";
import type { Cure } from "../../profile/diagnosis.ts";
import type { CauseContext, CauseText } from "./cause.ts";
import { recordAfterCure } from "./cures.ts";

export function fromRecording(text: string): Cure {
  return { text, command: "stackproof check perf.data" };
}

function withBinaries(context: CauseContext, text: string): Cure {
  return { text, command: context.again("check", "--symfs", "ROOT") };
}

const FULL_SCRIPT = "perf script --header --show-mmap-events --show-task-events";

function whyTooLittle({ capture, modules }: CauseContext): string {
  const { format } = capture.info;
  if (format === "perf report" || format === "perf trace") return `${format} prints names but no return addresses.`;
  if (modules.length === 0) return "perf printed no frames for these samples, as it does when a chain holds junk.";
  const [{ module }] = modules;
  if (module.path === SIGNED)
    return "perf left pointer authentication bits in these addresses, and so lost their binary.";
  if (module.kind !== "file") return "These lines do not say which binary they are in.";
  return `The text does not show that the ${module.path} here is the one that ran, or where it was loaded.`;
}

export const TEXT_CAUSES = {
  "unwind-stopped": {
    title: "perf's unwinder stopped short of a root",
    mark: "perf stopped here",
    cures: () => [
      fromRecording(
        "The stack copy may have been too small, or perf may have misread the unwind tables. " +
          "The perf.data shows which, and stackproof unwinds it afresh:",
      ),
    ],
  },
  "repeated-inline": {
    title: "perf printed an inlined frame as if it were a call",
    mark: "inlined, not called",
    cures(context) {
      const why = "perf tells inlined frames by name, so it misses a function inlined into one of the same name.";
      if (context.tally.suspected > context.tally.samples / 2) {
        return [withBinaries(context, `${why} Recursion looks the same, and only the binary tells them apart:`)];
      }
      return [{ text: `${why} Exports label it as inlined:`, command: context.again("stacks", "-o", "flame.svg") }];
    },
  },
  "repeated-address": {
    title: "one address is printed twice in a row",
    mark: "repeated",
    cures: (context) => [
      withBinaries(
        context,
        "This is recursion, an inlined frame that perf did not mark, or a stale return address. The binary tells which:",
      ),
    ],
  },
  "bad-symbol-offset": {
    title: "an address is too far from the symbol that names it",
    mark: "its offset is impossible",
    cures: () => [
      fromRecording(
        "No function is that long. Either perf worked the offset out wrongly, as old versions do, " +
          "or the name is only the nearest one that it had. The perf.data gives the true names:",
      ),
    ],
  },
  "empty-callchains": {
    title: "call chains were asked for, and every one is empty",
    mark: "",
    cures: (context) => [
      fromRecording(
        "perf prints no frames when it was built without an unwinder for these stack copies, or when its own fails. " +
          "stackproof unwinds them itself:",
      ),
      recordAfterCure(
        context,
        "Or record frame pointers, which need no unwinder:",
        context.plan.withStacks({ mode: "fp" }),
      ),
    ],
  },
  "text-only": {
    title: "the text has too little to check the frames by",
    mark: "cannot be tied to machine code",
    isLack: true,
    cures: (context) => [
      fromRecording(`${whyTooLittle(context)} The perf.data would show which callers are missing or false:`),
      { text: "Or, with the binaries at hand, check text that has addresses and mappings:", command: FULL_SCRIPT },
    ],
  },
} satisfies Record<string, CauseText>;
