import type { Style } from "../../output/terminal/style.ts";
import { printable, shellCommand, shellWord } from "../../util/text.ts";
import type { Plan } from "./plan.ts";

/** The command line, then its reasons as comments, so that all of it can be pasted into a shell. */
export function renderPlan({ command, environment, choices, notes }: Plan, style: Style): string {
  const settings = Object.entries(environment).map(([name, value]) => `${name}=${shellWord(value)} `);
  const labels = choices.map(({ words }) => shellCommand(words));
  const width = Math.max(0, ...labels.map((label) => label.length));
  const reasons = choices.map(({ reason }, index) => `${labels[index].padEnd(width)}  ${reason}`);
  const comments = [...reasons, ...notes.map((note) => `note: ${note}`)].map((text) =>
    style.dim(`#   ${printable(text)}`),
  );
  return `${[style.bold(settings.join("") + shellCommand(command)), ...comments].join("\n")}\n`;
}
