import type { TextForm } from "../form.ts";
import { unjoin, unwrap } from "../paste/unwrap.ts";
import { hasFrameLayout } from "./frame-line.ts";
import { splitJoined } from "./joined-lines.ts";
import { PerfParser } from "./perf-parser.ts";
import { WRAPPING, withoutRemarksInGraphs } from "./wrapped-lines.ts";

const SIGNS = [
  /\d\.\d{6,9}: /,
  /PERF_RECORD_|^\s*\.{5} +\d+: /,
  /\d\d%(?:--|.{0,200} \[[.k]\] )/,
  /^\s*\d+\.\d{3} (?:\([ \d.ms]{9,20}\): |.{0,16}\/\d+ )/,
  /^\s*[0-9a-f]{1,16} \S.{0,999}\+0x[0-9a-f]+ \([^+]*$/,
];

/** bpftrace imitates perf's frames, but its offsets are decimal. */
const isSign = (line: string): boolean =>
  (hasFrameLayout(line) && !/\+\d+(?: |$)/.test(line)) || SIGNS.some((sign) => sign.test(line));

export const PERF: TextForm = {
  signs: (lines) => lines.filter(isSign).length,
  mend: (lines) => withoutRemarksInGraphs(unjoin(unwrap(lines, WRAPPING), splitJoined)),
  parser: (context) => new PerfParser(context),
};
