import { remember } from "../util/memo.ts";
import { type CountedStack, type FunctionStacks, isAddedLabel, type Place, placeIndexOf } from "./function-stacks.ts";

/** The weight of some places, each stack counted once however often they recur in it. */
export class Sums {
  /** Of the stacks that end there, and of those that pass through. */
  self = 0;
  total = 0;
  selfVariance = 0;
  totalVariance = 0;
  /** The true total lies between these: without the guesses, and with every stack that may lack it. */
  least = 0;
  most = 0;
  /** The greatest number of frames that stand outside it. */
  depth = 0;

  /** The first of them. */
  constructor(readonly place: Place) {}
}

export type KeyOf = (place: Place) => string;

export const byFunction = (place: Pick<Place, "function" | "module">): string => `${place.module}\0${place.function}`;
export const byModule: KeyOf = ({ module }) => module;
export const byLine: KeyOf = (place) => `${byFunction(place)}\0${place.file}\0${place.line}`;

/** Sums while the stacks are visited. */
class Counter extends Sums {
  /** The last stack that had it, and the last in which it was no guess. */
  seenIn = 0;
  sureIn = 0;
  /** The part of `total` from stacks that may lack functions. */
  inLacking = 0;
  mayCall = false;
}

/** The sums of the places that share a key. */
class Tally {
  private readonly counters = new Map<string, Counter>();
  /** By place. */
  private readonly counterOf: Counter[];
  private readonly isKernel: Uint8Array;
  private serial = 0;

  constructor(places: readonly Place[], keyOf: KeyOf) {
    this.counterOf = places.map((place) => remember(this.counters, keyOf(place), () => new Counter(place)));
    this.isKernel = Uint8Array.from(places, ({ space }) => Number(space === "kernel"));
    for (const [index, place] of places.entries()) this.counterOf[index].mayCall ||= place.mayCall;
  }

  count({ labels, length, standing, weight, variance }: CountedStack): void {
    const { counterOf, isKernel } = this;
    const serial = ++this.serial;
    for (let at = length - 1; at >= 0; at--) {
      const index = placeIndexOf(labels[at]);
      const counter = counterOf[index];
      if (counter.sureIn === serial) continue;
      const mayLack = isKernel[index] ? standing.mayLack.kernel : standing.mayLack.user;
      if (!(mayLack && isAddedLabel(labels[at]))) {
        counter.sureIn = serial;
        counter.least += weight;
      }
      if (counter.seenIn === serial) continue;
      counter.seenIn = serial;
      counter.depth = Math.max(counter.depth, length - 1 - at);
      counter.total += weight;
      counter.totalVariance += variance;
      if (mayLack) counter.inLacking += weight;
    }
    const leaf = counterOf[placeIndexOf(labels[0])];
    leaf.self += weight;
    leaf.selfVariance += variance;
  }

  /** `lacking` is the weight of all the stacks that may lack functions. */
  sums(lacking: Record<Place["space"], number>): Map<string, Sums> {
    for (const counter of this.counters.values()) {
      counter.most = counter.total + (counter.mayCall ? lacking[counter.place.space] - counter.inLacking : 0);
    }
    return this.counters;
  }
}

/** A table for each kind of key, from one visit. */
export function sumBy(functions: FunctionStacks, keys: readonly KeyOf[]): Map<string, Sums>[] {
  const tallies = keys.map((keyOf) => new Tally(functions.places, keyOf));
  functions.visit((stack) => {
    for (const tally of tallies) tally.count(stack);
  });
  const user = functions.weightOf(({ mayLack }) => mayLack.user);
  const kernel = functions.weightOf(({ mayLack }) => mayLack.kernel);
  return tallies.map((tally) => tally.sums({ user, kernel }));
}
