import { percent } from "../../../../util/text.ts";
import { bar, el, swatch, withAttributes } from "../dom.ts";
import type { Look } from "../flame/focus.ts";

/** By `Tone`: the name of its class and of its colour in the style sheet. */
export const TONE_CLASSES = ["confirmed", "added", "unchecked", "refuted", "heading"];

const MEANINGS = [
  ["confirmed", "Confirmed", "The machine code shows that this frame is true."],
  ["added", "Added by repair", "It was missing. The code, or another sample, names it."],
  ["unchecked", "Unchecked", "Nothing proves or refutes it."],
  ["refuted", "Refuted", "It is false, or was read after the walk had derailed."],
  ["gap", "Caller missing", "The next frame out is not this one's caller."],
];

export function legend(): HTMLElement {
  const items = MEANINGS.map(([colour, label, title]) =>
    withAttributes(el("li", "", swatch(colour), label), { title }),
  );
  return withAttributes(el("ul", "legend", items), { "aria-label": "Legend" });
}

export function explainedLegend(): HTMLElement[] {
  return MEANINGS.map(([colour, label, meaning]) =>
    el("p", "meaning", swatch(colour), el("span", "", el("b", "", `${label}. `), meaning)),
  );
}

/** How a box's weight divides by evidence. */
export function breakdown({ parts, gaps }: Look, whole: number): HTMLElement[] {
  const shares = MEANINGS.flatMap(([colour, label]) => {
    const weight = colour === "gap" ? gaps : parts.find((part) => part.colour === colour)?.weight;
    return weight ? el("li", "", swatch(colour), `${percent(weight, whole)} ${label.toLowerCase()}`) : [];
  });
  const segments = parts.map(({ colour, weight }): [string, number] => [colour, weight]);
  return shares.length > 0 ? [bar(segments, whole), el("ul", "legend", shares)] : [];
}
