/** What a user may do with a damaged file: each command that reads one, with a random choice of its options. */

import { FORMATS as PROBE_FORMATS } from "../../src/live/trace/probe/definitions.ts";
import { FORMAT_NAMES } from "../../src/output/export/formats.ts";
import { GROUPINGS } from "../../src/query/top.ts";
import { WEIGHTS } from "../../src/query/weights.ts";

const withEach = (flag, values) => values.map((value) => `${flag} ${value}`);
const WEIGHT = withEach("--weight", WEIGHTS);

/** One command to run on a target, and perhaps another to read what it wrote. `sound` is its input without the damage. */
export function chooseCommands({ input, flags, functions, binary, isText }, sound, random) {
  /** Each option, or one of each list, is there a third of the time. */
  const some = (...options) =>
    options.flatMap((option) => (random.below(3) ? [] : random.pick([option].flat()).split(" ")));
  const on = (file, ...words) => [...words.flat(), ...flags, file];
  const name = random.pick(functions);
  const counting = () =>
    some("--json", WEIGHT, "--no-repair", "--inline", "--hide-runtime", `--hide ${name}`, "--time 10%-80%");
  const exporting = () => some(["--repair", "--tail-calls"], WEIGHT, "--no-inline", "--no-marks", "--hide-runtime");
  const format = random.pick(FORMAT_NAMES);
  const exported = () => [
    on(input, "stacks", "--format", format, format === "pprof" ? ["-o", "out"] : [], exporting()),
  ];
  const reading = [
    () => [on(input, "check", "--html", "out", some("--json", WEIGHT, "--hide-runtime"))],
    () => [on(input, "explain", some("--repair", withEach("--sample", [1, 2, 9]), "--hide-runtime"))],
    exported,
    exported,
    () => [on(input, "top", some(withEach("--by", GROUPINGS)), counting())],
    () => [
      on(input, "top", random.pick(["--callers", "--callees"]), name, some(withEach("--by", GROUPINGS)), counting()),
    ],
    () => [on(input, "timeline", some("--json", "--by process", "--inline", "--time 50%-"))],
    () => [on(input, "annotate", name, some("--json", "--asm", "--full", WEIGHT))],
    () => {
      const [before, after] = random.below(2) ? [sound, input] : [input, sound];
      return [on(after, "diff", some("--html out", "-o out.svg", "--fail-over 5"), counting(), before)];
    },
    ...(isText ? [] : [() => [on(input, "fix", "-o", "out", some("--tail-calls")), on("out", "stacks")]]),
    () => [on(input, "archive", "-o", "out.tar", some("--with-recording")), ["check", "--archive", "out.tar", input]],
  ];
  const probing = () => [
    "probe",
    binary,
    name,
    ...some(["--json", ...withEach("--format", PROBE_FORMATS)], "--statements"),
  ];
  if (!binary || random.below(3)) return random.pick(reading)();
  return [random.below(8) ? probing() : ["doctor", binary, ...some("--json")]];
}
