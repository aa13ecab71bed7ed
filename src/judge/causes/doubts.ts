/** Where a stack goes on by a guess. */
import { type CauseText, listed, mainModules, moduleName } from "./cause.ts";
import { framePointerCure } from "./modes.ts";

export const DOUBT_CAUSES = {
  joined: {
    title: "repair borrows these stacks' outer frames from other samples, so those frames are a guess",
    mark: "the frames beyond this one are borrowed",
    isNoFault: true,
    cures: () => [
      {
        text: "The other samples had the same frames at the same stack addresses, which a second caller could have too. So the shares of the outer functions are not measured, and are not counted as a gain. To measure them, cure what cut the stacks short.",
      },
    ],
  },
  "red-zone": {
    title: "an unwind rule reads the red zone below the stack pointer, which perf never copies",
    mark: "its unwind rule reads below the stack pointer",
    needsOriginal: true,
    cures(context) {
      const names = listed(mainModules(context).map(({ module }) => moduleName(module)));
      const reason = `The tables in ${names} are right, and no size of copy holds that word.`;
      const { harmless, samples } = context.tally;
      if (harmless === samples) return [{ text: `${reason} The caller was found by searching the copy instead.` }];
      return [framePointerCure(context, reason) ?? { text: `${reason} No option helps.` }];
    },
  },
} satisfies Record<string, CauseText>;
