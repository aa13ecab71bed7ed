import { counted, percent } from "../../../util/text.ts";
import { Tone } from "../data.ts";
import { bar, el, withAttributes } from "./dom.ts";
import type { Box } from "./graph.ts";

/** By `Tone`: the name of its class and of its colour in the style sheet. */
export const TONE_CLASSES = ["confirmed", "added", "unchecked", "refuted", "heading"];

const MEANINGS: [tone: Tone, label: string, meaning: string][] = [
  [Tone.Confirmed, "Confirmed", "The machine code shows that this frame is true."],
  [Tone.Added, "Added by repair", "It was missing. The code, or another sample, names it."],
  [Tone.Unchecked, "Unchecked", "Nothing proves or refutes it, as with kernel and JIT frames."],
  [Tone.Refuted, "Refuted", "It is false, or was read after the walk had derailed."],
];
const GAP = ["Caller missing", "The next frame out is not this one's caller."];

export function swatch(className: string): HTMLElement {
  return el("i", `swatch ${className}`);
}

function entries(): [className: string, label: string, meaning: string][] {
  return [
    ...MEANINGS.map(([tone, ...words]): [string, string, string] => [TONE_CLASSES[tone], ...words]),
    ["gap", GAP[0], GAP[1]],
  ];
}

export function legend(): HTMLElement {
  const items = entries().map(([className, label, title]) =>
    withAttributes(el("li", "", swatch(className), label), { title }),
  );
  return withAttributes(el("ul", "legend", items), { "aria-label": "Legend" });
}

export function explainedLegend(): HTMLElement[] {
  return entries().map(([className, label, meaning]) =>
    el("p", "meaning", swatch(className), el("span", "", el("b", "", `${label}. `), meaning)),
  );
}

/** A box's size, and how its samples divide by evidence. */
export function breakdown(box: Box, total: number): HTMLElement[] {
  const amounts = [...box.tones.slice(0, Tone.Heading), box.gaps];
  const parts = entries()
    .map(([className, label], index): [string, string, number] => [className, label, amounts[index]])
    .filter(([, , amount]) => amount > 0);
  const size = el("p", "size", el("b", "", percent(box.samples, total)), ` ${counted(box.samples, "sample")}`);
  if (parts.length === 0) return [size];
  const shares = parts.map(([className, label, amount]) =>
    el("li", "", swatch(className), `${percent(amount, box.samples)} ${label.toLowerCase()}`),
  );
  const segments = box.tones.map((amount, tone): [string, number] => [TONE_CLASSES[tone], amount]);
  return [size, bar(segments, box.samples), el("ul", "legend", shares)];
}
