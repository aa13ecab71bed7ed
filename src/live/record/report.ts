import type { Style } from "../../output/terminal/style.ts";
import { printable } from "../../util/text.ts";
import type { Proposal } from "./plan.ts";

/** The command line, then its reasons as comments, so that all of it can be pasted into a shell. */
export function renderProposal({ plan, choices, notes }: Proposal, style: Style): string {
  const labels = choices.map(({ words }) => words.join(" "));
  const width = Math.max(0, ...labels.map((label) => label.length));
  const reasons = choices.map(({ reason }, index) => `${labels[index].padEnd(width)}  ${reason}`);
  const comments = [...reasons, ...notes.map((note) => `note: ${note}`)].map((text) =>
    style.dim(`#   ${printable(text)}`),
  );
  return `${[style.bold(`${plan}`), ...comments].join("\n")}\n`;
}
