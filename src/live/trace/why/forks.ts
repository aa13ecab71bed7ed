/** Finds where the calls that met the condition part ways with the others. */
import { remember } from "../../../util/memo.ts";
import type { Call } from "./calls.ts";

/** Stand in for a line before the first, and after the last. */
export const [ENTRY, RETURN, NO_RETURN] = [-1, -2, -3];

export interface Fork {
  /** The last line that both kinds of call ran, or ENTRY. */
  after: number;
  /** Where these calls went from there. */
  taken: number;
  calls: Call[];
  /** Where the other calls went, with how many did. */
  others: [line: number, calls: number][];
}

function* steps(call: Call): Generator<[from: number, to: number]> {
  let from = ENTRY;
  for (const to of call.lines) {
    yield [from, to];
    from = to;
  }
  yield [from, call.result === undefined ? NO_RETURN : RETURN];
}

/** Compares steps from line to line, not whole paths, so that going round a loop more often is no difference. */
export class UsualMoves {
  private readonly counts = new Map<number, Map<number, { calls: number; last: number }>>();

  add(call: Call): void {
    for (const [from, to] of steps(call)) {
      const step = remember(
        remember(this.counts, from, () => new Map()),
        to,
        () => ({ calls: 0, last: 0 }),
      );
      if (step.last !== call.number) step.calls++;
      step.last = call.number;
    }
  }

  /** Groups calls by the first step that no other call took, commonest first. `alike` took no such step. */
  forksOf(calls: Call[]): { forks: Fork[]; alike: Call[] } {
    const forks = new Map<string, Fork>();
    const alike: Call[] = [];
    for (const call of calls) {
      const step = this.firstUnusual(call);
      (step ? remember(forks, step.join(), () => this.fork(...step)).calls : alike).push(call);
    }
    return { forks: [...forks.values()].sort((a, b) => b.calls.length - a.calls.length), alike };
  }

  private firstUnusual(call: Call): [number, number] | undefined {
    for (const [from, to] of steps(call)) if (!this.counts.get(from)?.has(to)) return [from, to];
    return undefined;
  }

  private fork(after: number, taken: number): Fork {
    const others = [...(this.counts.get(after) ?? [])].map(([to, { calls }]): [number, number] => [to, calls]);
    return { after, taken, calls: [], others: others.sort((a, b) => b[1] - a[1]) };
  }
}
