import { Effect, type StackEffect } from "../stack-effects.ts";
import * as a64 from "./instructions.ts";

type Change = [effect: Effect, amount?: number];

/** A load or a store, relative to the stack pointer. */
interface Transfer {
  /** The 64-bit general registers that it moves. */
  registers: number[];
  offset: number;
  writesBack: "before" | "after" | undefined;
}

const WRITE_BACK = [undefined, "after", undefined, "before"] as const;

export function stackEffects(words: Iterable<[word: number, at: number]>): StackEffect[] {
  return [...words].flatMap(([word, at]) =>
    changesOf(word).map(([effect, amount = 0]) => ({ effect, amount, end: at + 4 })),
  );
}

function changesOf(word: number): Change[] {
  const transfer = a64.source(word) === a64.SP ? transferOf(word) : undefined;
  if (transfer) return transferChanges(transfer, a64.isLoad(word));
  const [to, from] = [a64.destination(word), a64.source(word)];
  if (a64.matches(word, 0xbf800000, 0x91000000) && (to === a64.SP || to === a64.FP)) {
    const sum = a64.immediate12(word) * (word & 0x400000 ? 4096 : 1) * (word & 0x40000000 ? -1 : 1);
    if (to === a64.FP) return [from === a64.SP ? [Effect.SetFrame, sum] : [Effect.LoseFrame]];
    return [
      from === a64.SP ? [Effect.Grow, -sum] : from === a64.FP ? [Effect.StackFromFrame, sum] : [Effect.LoseStack],
    ];
  }
  // Register 31 is the stack pointer only in a sum with an extended register, a mask, or SVE's ADDVL and ADDPL.
  const isOtherWrite =
    a64.matches(word, 0xbfe00000, 0x8b200000) ||
    (a64.matches(word, 0x9f800000, 0x92000000) && !a64.matches(word, 0x60000000, 0x60000000)) ||
    a64.matches(word, 0xffa0f800, 0x04205000);
  if (to === a64.SP && isOtherWrite) return [[Effect.LoseStack]];
  return a64.written(word).includes(a64.FP) ? [[Effect.LoseFrame]] : [];
}

function transferOf(word: number): Transfer | undefined {
  const isVector = (word & 0x04000000) !== 0;
  const width = word >>> 30;
  if (a64.matches(word, 0x3a000000, 0x28000000)) {
    const size = isVector ? 4 << width : width === 2 ? 8 : 4;
    const registers = isVector || size !== 8 ? [] : [a64.destination(word), (word >> 10) & 31];
    return { registers, offset: size * a64.signedField(word, 15, 7), writesBack: WRITE_BACK[(word >> 23) & 3] };
  }
  const registers = isVector || width !== 3 ? [] : [a64.destination(word)];
  if (a64.matches(word, 0x3b200000, 0x38000000)) {
    return { registers, offset: a64.signedField(word, 12, 9), writesBack: WRITE_BACK[(word >> 10) & 3] };
  }
  const isScaled = registers.length > 0 && a64.matches(word, 0x3b000000, 0x39000000);
  return isScaled ? { registers, offset: 8 * a64.immediate12(word), writesBack: undefined } : undefined;
}

function transferChanges({ registers, offset, writesBack }: Transfer, isLoad: boolean): Change[] {
  const moves = registers.flatMap((register, index): Change[] => {
    const slot = (writesBack ? 0 : offset) + 8 * index;
    if (register === a64.FP) return [[isLoad ? Effect.LoadFrame : Effect.SaveFrame, slot]];
    return register === a64.LINK ? [[isLoad ? Effect.LoadReturn : Effect.SaveReturn, slot]] : [];
  });
  const growth: Change = [Effect.Grow, -offset];
  return writesBack === "before" ? [growth, ...moves] : writesBack === "after" ? [...moves, growth] : moves;
}
