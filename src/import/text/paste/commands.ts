import type { RecordingInfo } from "../../../profile/recording-info.ts";

/** At the start of a line, after a prompt, or in quotes in a sentence. */
const COMMAND = /(?:^\s*|[$#%>:] +|([`"]))(?:sudo +)?((?:\S*\/)?(?:perf(?:_[\d.]+)? record|bpftrace) +-.*)/;
/** `perf report` ends with advice that has nothing to do with the recording. */
const TIP = /^#? ?\(Tip: /;
const WORD = /(?:[^\s'"\\]|\\.|'[^']*'|"[^"]*")+/g;
const LONGEST_COMMAND = 2000;

/** An excerpt often shows the command that made it, and cures then start from that. */
export function noteCommands(lines: string[], info: RecordingInfo): void {
  const tool = info.printed?.tool === "bpftrace" ? /bpftrace$/ : /perf[_\d.]*$/;
  const commands = lines.flatMap((line, at) => {
    const [, quote, text] =
      (line.length < LONGEST_COMMAND && !TIP.test(line) && COMMAND.exec(continued(lines, at))) || [];
    const words = text === undefined ? [] : wordsOf(quote ? text.split(quote)[0] : text);
    return tool.test(words[0] ?? "") ? [words] : [];
  });
  // With several, nothing says which one made the stacks.
  if (new Set(commands.map(String)).size === 1) info.commandLine ??= commands[0];
}

function continued(lines: string[], from: number): string {
  let text = lines[from];
  for (let at = from + 1; text.endsWith("\\") && text.length < LONGEST_COMMAND && at < lines.length; at++) {
    text = `${text.slice(0, -1)} ${lines[at]}`;
  }
  return text;
}

/** As a shell would split it, up to whatever ends the command. */
function wordsOf(text: string): string[] {
  const words = text.match(WORD) ?? [];
  const end = words.findIndex((word) => /^(?:\d?[|&;<>#])/.test(word));
  return words
    .slice(0, end < 0 ? undefined : end)
    .map((word) => word.replace(/;$/, "").replace(/\\(.)|'([^']*)'|"([^"]*)"/g, "$1$2$3"));
}
