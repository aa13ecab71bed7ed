/**
 * Guards joining against a caller that no sample shows. Two callers can lead to the same frames at the same addresses:
 *
 *     a donor:      main > small_job > a > b > c > leaf
 *     a cut stack:        (big_job)  > a > b > c > d > e > ... > leaf
 *
 * If all that `big_job` calls is too deep for the copy, nothing disputes `small_job`. But the arguments and saved
 * registers in the frames of `a` and `b` then differ between the donors and the cut stacks.
 */

import { referencesIn } from "../../binary/code/references.ts";
import type { Routine } from "../../binary/code/routine.ts";
import type { Site, Sites } from "../../binary/code/sites.ts";
import { callersOf, transfersTo } from "../../binary/code/uses.ts";
import type { Capture } from "../../import/capture/capture.ts";
import { NO_STACK, type StackId } from "../../import/capture/stacks.ts";
import { int32At } from "../../util/cursor.ts";
import { remember } from "../../util/memo.ts";
import { type Anchors, MATCHING_FRAMES } from "./anchors.ts";

/** Fewer copies could hold one value by chance. */
const FEWEST_DONORS = 3;
const FEWEST_CUT_STACKS = 8;
/**
 * A sample under the unseen caller may be just shallow enough to show a frame beyond the anchor, and so count as a donor,
 * though it is cut before that caller. This share of the donors may be such.
 */
const MOST_CUT_DONORS = 0.1;
/** Saved registers and arguments lie this near the ends of a frame. */
const EDGE_BYTES = 64;
const WORD = 4;

/** Where a copy has an anchor's innermost frame. */
interface CopyPosition {
  bytes: Uint8Array;
  offset: number;
  isCut: boolean;
}

interface CopyPositions {
  inner: StackId;
  cutStacks: CopyPosition[];
  donors: CopyPosition[];
}

export class UnseenCallers {
  private readonly hasOtherCallerByNode = new Map<StackId, boolean>();

  constructor(
    private readonly capture: Capture,
    private readonly sites: Sites,
  ) {}

  /** The anchors where the donors hold one value in some slot of the anchor's frames, and most cut stacks another. */
  anchorsWithOtherValues(anchors: Anchors): Set<number> {
    const { stacks, copies } = this.capture;
    const byAnchor = new Map<number, CopyPositions>();
    for (const { stack, task, stackPointer, isCut, bytes } of copies.all) {
      let left = stacks.depth(stack) - MATCHING_FRAMES;
      for (let inner = stack, offset = 0; left >= 0; left--, inner = stacks.parent(inner)) {
        const anchor = left > 0 || isCut ? anchors.find(inner, task, stackPointer + offset) : -1;
        if (anchor >= 0) {
          const places =
            byAnchor.get(anchor) ?? remember(byAnchor, anchor, () => ({ inner, cutStacks: [], donors: [] }));
          (left > 0 ? places.donors : places.cutStacks).push({ bytes, offset, isCut });
        }
        offset += stacks.frameBytes(inner);
      }
    }
    return new Set([...byAnchor].flatMap(([anchor, places]) => (this.differ(places) ? [anchor] : [])));
  }

  /** Whether the code lets some function from this node outwards be called from outside this stack. */
  mayHaveOtherCaller(node: StackId): boolean {
    const { stacks } = this.capture;
    return remember(this.hasOtherCallerByNode, node, () => {
      const chain: Site[] = [];
      for (let at = node; at !== NO_STACK; at = stacks.parent(at)) {
        const site = this.sites.of(stacks.frame(at));
        if (site.isRoot) break;
        chain.push(site);
      }
      const callees = chain.slice(0, -1).map(({ routine }) => routine);
      // A call that is not direct settles it without a search.
      if (callees.some((routine, index) => !routine || chain[index + 1].call?.target !== routine.start)) return true;
      const known = new Set(chain.map(({ routine }) => routine));
      return [...new Set(callees as Routine[])].some((routine) => hasOtherCaller(routine, known));
    });
  }

  private differ({ inner, cutStacks, donors }: CopyPositions): boolean {
    if (cutStacks.length < FEWEST_CUT_STACKS || donors.length < FEWEST_DONORS) return false;
    const { stacks } = this.capture;
    const tellsApart = (slot: number): boolean => {
      // A counter or a leftover differs too, but not in the same way in most of the cut stacks.
      const others = cutStacks.map((cutStack) => wordAt(cutStack, slot)).sort((a, b) => a - b);
      const median = others[others.length >> 1];
      if (others.filter((other) => other === median).length < Math.max(FEWEST_CUT_STACKS, cutStacks.length / 2))
        return false;
      const usableDonors = donors.filter((donor) => !donor.isCut || wordAt(donor, slot) !== median);
      if (usableDonors.length < Math.max(FEWEST_DONORS, (1 - MOST_CUT_DONORS) * donors.length)) return false;
      const value = wordAt(usableDonors[0], slot);
      return value !== median && usableDonors.every((donor) => wordAt(donor, slot) === value);
    };
    for (let node = inner, start = 0, count = 1; count < MATCHING_FRAMES; count++, node = stacks.parent(node)) {
      const end = start + stacks.frameBytes(node);
      for (let edge = 0; edge < Math.min(EDGE_BYTES, end - start); edge += WORD) {
        if (tellsApart(start + edge) || tellsApart(end - WORD - edge)) return true;
      }
      start = end;
    }
    return false;
  }
}

function wordAt({ bytes, offset }: CopyPosition, slot: number): number {
  const at = offset + slot;
  return at >= 0 && at + WORD <= bytes.length ? int32At(bytes, at) : 0;
}

function hasOtherCaller(routine: Routine, known: Set<Routine | undefined>): boolean {
  if (!referencesIn(routine.code).isComplete) return true;
  return callersOf(routine).some((other) => !other || (!known.has(other) && transfersTo(other, routine.start)));
}
