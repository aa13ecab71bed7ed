/**
 * Finds the anchors at which cut stacks are not of the donors' kind. Two callers can lead to the same frames at the same
 * addresses, and one of them may have no shallow samples to say so. The registers that those frames saved then differ.
 */
import { int32At } from "../binary/cursor.ts";
import { RuleKind } from "../binary/rules/row.ts";
import type { Routine } from "../code/routine.ts";
import type { Site, Sites } from "../code/sites.ts";
import { callersOf, transfersTo } from "../code/uses.ts";
import type { KeptCopy } from "../profile/kept-copies.ts";
import type { Profile } from "../profile/profile.ts";
import { NO_STACK, type StackId } from "../profile/stacks.ts";
import { remember } from "../util/memo.ts";
import { type Anchors, MATCHING_FRAMES } from "./anchors.ts";

/** Fewer donors could hold one value by chance. */
const FEWEST_DONORS = 8;

/** By anchor and copy: the low halves of the registers that the anchor's inner frames saved. */
type Saved = Map<number, number[][]>;

export class Strangers {
  private readonly rivalled = new Map<StackId, boolean>();

  constructor(
    private readonly profile: Profile,
    private readonly sites: Sites,
  ) {}

  /** The anchors where all donors saved one value in some register, and a cut stack saved another. */
  anchorsAmong(anchors: Anchors): Set<number> {
    const { stacks, copies } = this.profile;
    const [stumps, donors]: Saved[] = [new Map(), new Map()];
    for (const copy of copies.all) {
      const { task, stackPointer, isCut } = copy;
      let left = stacks.depth(copy.stack) - MATCHING_FRAMES;
      for (let inner = copy.stack, offset = 0; left >= 0; left--, inner = stacks.parent(inner)) {
        const anchor = left > 0 || isCut ? anchors.find(inner, task, stackPointer + offset) : -1;
        if (anchor >= 0) remember(left > 0 ? donors : stumps, anchor, () => []).push(this.saved(copy, inner, offset));
        offset += stacks.frameBytes(inner);
      }
    }
    return new Set([...stumps].flatMap(([anchor, own]) => (differ(own, donors.get(anchor) ?? []) ? [anchor] : [])));
  }

  /** Whether a function from this node outwards has a caller that is not among them. */
  hasRivalCaller(node: StackId): boolean {
    const { stacks } = this.profile;
    return remember(this.rivalled, node, () => {
      const chain: Site[] = [];
      for (let at = node; at !== NO_STACK; at = stacks.parent(at)) {
        const site = this.sites.of(stacks.frame(at));
        if (site.isRoot) break;
        chain.push(site);
      }
      const known = new Set(chain.map(({ routine }) => routine));
      return chain.slice(1).some((caller, index) => hasRival(chain[index], caller, known));
    });
  }

  private saved({ bytes }: KeptCopy, inner: StackId, offset: number): number[] {
    const { stacks } = this.profile;
    const values: number[] = [];
    for (let node = inner, cfa = offset, count = 1; count < MATCHING_FRAMES; count++, node = stacks.parent(node)) {
      const { row } = this.sites.of(stacks.frame(node));
      cfa += stacks.frameBytes(node);
      for (const { kind, value } of row?.rules ?? []) {
        const at = cfa + value;
        if (kind === RuleKind.Offset) values.push(at >= 0 && at + 4 <= bytes.length ? int32At(bytes, at) : 0);
      }
    }
    return values;
  }
}

function differ(stumps: number[][], donors: number[][]): boolean {
  const tellsApart = (value: number, slot: number): boolean =>
    donors.every((saved) => saved[slot] === value) && stumps.some((saved) => saved[slot] !== value);
  return donors.length >= FEWEST_DONORS && donors[0].some(tellsApart);
}

function hasRival({ routine }: Site, caller: Site, known: Set<Routine | undefined>): boolean {
  if (!routine || caller.call?.target !== routine.start) return true;
  return callersOf(routine).some((other) => !other || (!known.has(other) && transfersTo(other, routine.start)));
}
