import { CHECK, FOLDED, REPAIRED_FOLDED, stackproofCommand, TOP } from "./timing/jobs.ts";
import { measure } from "./timing/measure.ts";
import { readOptions } from "./timing/options.ts";
import {
  distinctRecording,
  dwarfRecording,
  framePointerRecording,
  type Recording,
  repeatedRecording,
  shortProcessRecording,
} from "./timing/recordings.ts";
import { grouped, markdownTable } from "./tools.ts";

const SUMMARY = "Times stackproof on recordings and on others that are many times as long.";
const HEADING = ["Recording", "Command", "Samples", "Processes", "File MB", "Seconds", "µs a sample", "Peak MB"];

const options = readOptions("scale", SUMMARY, ["samples", "megabytes", "processes", "copies", "runs"]);

interface Case {
  title: string;
  /** The original, then the longer one. */
  sizes: Recording[];
  jobs: string[];
}

function caseOf(title: string, original: Recording, jobs: string[]): Case {
  return { title, sizes: [original, repeatedRecording(original, options.copies)], jobs };
}

function rowsFor({ title, sizes, jobs }: Case): string[][] {
  console.error(`Timing ${sizes[1].path}`);
  return jobs.flatMap((job) => {
    const commands = sizes.map((recording) => stackproofCommand(job, recording));
    return measure(commands, options.runs).map(({ seconds, peakMegabytes }, i) => {
      const { samples, processes, megabytes } = sizes[i];
      const times = [seconds, (1e6 * seconds) / samples].map((time) => time.toFixed(2));
      const name = `${title}, ${i === 0 ? 1 : options.copies}x`;
      return [name, `\`${job}\``, ...[samples, processes, megabytes].map(grouped), ...times, grouped(peakMegabytes)];
    });
  });
}

const cases = [
  caseOf("Frame pointers", framePointerRecording(options.folder, options.samples), [CHECK, REPAIRED_FOLDED]),
  caseOf("DWARF", dwarfRecording(options.folder, options.megabytes), [CHECK, FOLDED]),
  caseOf("Short processes", shortProcessRecording(options.folder, options.processes), [CHECK, REPAIRED_FOLDED]),
  {
    title: "Distinct stacks",
    sizes: [1, options.copies].map((times) => distinctRecording(options.folder, times * options.samples)),
    jobs: [CHECK, TOP],
  },
];
if (!options.prepareOnly) console.log(markdownTable([HEADING, ...cases.flatMap(rowsFor)], 2));
