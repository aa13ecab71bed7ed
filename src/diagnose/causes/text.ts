/** What only text shows, or fails to show. */
import type { CauseText } from "./cause.ts";

const fromRecording = { text: "The perf.data would show why:", command: "stackproof check perf.data" };

export const TEXT_CAUSES = {
  "unwind-stopped": {
    title: "perf's unwinder stopped short of a root",
    mark: "perf stopped here",
    cures: () => [fromRecording],
  },
  "repeated-inline": {
    title: "perf printed an inlined frame as if it were a call",
    mark: "inlined, not called",
    cures: () => [fromRecording],
  },
  "repeated-address": {
    title: "one address is printed twice in a row",
    mark: "repeated",
    cures: () => [fromRecording],
  },
  "bad-symbol-offset": {
    title: "an address is too far from the symbol that names it",
    mark: "this name is unlikely",
    cures: () => [fromRecording],
  },
  "text-only": {
    title: "the text has too little to check the frames by",
    mark: "no address",
    cures: () => [fromRecording],
  },
} satisfies Record<string, CauseText>;
