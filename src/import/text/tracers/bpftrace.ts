/** bpftrace's text: maps whose keys hold stacks, and stacks that a script prints. */
import { byLine, type TextForm } from "../form.ts";
import { isUnbalanced, unjoin, unwrap } from "../paste/unwrap.ts";
import { BANNER, BpftraceLines, isFrame, KEY_END, KEY_START } from "./bpftrace-lines.ts";

/** With two spaces before it, this is what perf prints for a source line that it cannot find. */
const DECIMAL_OFFSET = /^(?! {2}\S).*[^\s+]\+\d+(?: \([/[].*\)|@.*:\d+)?$/;
const JOINED_MAP = /@\w{0,99}\[[^\]@]{0,999}\w\+\d+\s.{0,20000}\]: \d/;
const AFTER_JOINED_FRAME =
  /(?<=\+\d{1,9}(?: \([/[][^()]{0,999}\))?|0x[0-9a-f]{1,16})(?=\s+[^\s(]|[,\]])|(?<=\]: \d{1,20})(?!\d)|(?=@\w*\[)|(?<=@\w{0,99}\[)/;

const isSign = (line: string): boolean =>
  BANNER.test(line) || /^\s*@\w*\[(?:\]: \d+)?$/.test(line) || DECIMAL_OFFSET.test(line) || JOINED_MAP.test(line);

export const BPFTRACE: TextForm = {
  signs: (lines) => lines.filter((line) => isSign(line.slice(-4096)) || /^(?:,.*)?\]: \d+$/.test(line)).length,

  mend(lines) {
    const unwrapped = unwrap(lines, {
      stands: (line) => KEY_START.test(line) || (KEY_END.test(line) && /^[,\]]/.test(line)) || line.startsWith(","),
      completionOf(first) {
        if (!/^\s/.test(first) || /\([/[].*\)$/.test(first.slice(-4096))) return undefined;
        // The first piece of a frame is indented, and its last has the offset or the module.
        const isCut = isUnbalanced(first) || !isFrame(first) || /^\t[0-9a-f]+$/.test(first);
        return (joined) =>
          isCut ? isFrame(joined) && !isUnbalanced(joined) : /^ \([/[].*\)$/.test(joined.slice(first.length));
      },
    });
    return unjoin(unwrapped, (text) => (JOINED_MAP.test(text) ? text.split(AFTER_JOINED_FRAME) : undefined));
  },

  parser: (context) => byLine(new BpftraceLines(context)),
};
