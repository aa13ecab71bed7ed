import { resolve } from "node:path";
import { CHECK, FOLDED, REPAIRED_FOLDED, stackproofCommand } from "./timing/jobs.ts";
import { measure } from "./timing/measure.ts";
import { readOptions } from "./timing/options.ts";
import { dwarfRecording, framePointerRecording, type Recording } from "./timing/recordings.ts";
import { grouped, markdownTable, run } from "./tools.ts";

const SUMMARY = "Times stackproof beside perf script and samply, which is $SAMPLY or on the PATH.";
const HEADING = ["Recording", "Command", "Seconds", "Peak MB", "Speed against samply", "Speed against perf"];
const SAMPLY = process.env.SAMPLY ? resolve(process.env.SAMPLY) : "samply";

const options = readOptions("speed", SUMMARY, ["samples", "megabytes", "runs"]);

function rowsFor(mode: string, recording: Recording, jobs: string[]): string[][] {
  console.error(`Timing ${recording.path}`);
  const contenders = new Map([
    ...jobs.map((job): [string, string[]] => [`stackproof ${job}`, stackproofCommand(job, recording)]),
    ["samply import", [SAMPLY, "import", "-s", "-n", "--unstable-presymbolicate", "-o", "out.json", recording.path]],
    ["perf script", ["perf", "script", "-i", recording.path]],
  ]);
  const costs = measure([...contenders.values()], options.runs);
  const peers = costs.slice(jobs.length);
  const title = `${mode}: ${grouped(recording.samples)} samples, ${grouped(recording.megabytes)} MB`;
  return [...contenders.keys()].map((name, i) => {
    const { seconds, peakMegabytes } = costs[i];
    const ratios = peers.map((peer) => (i < jobs.length ? `${(peer.seconds / seconds).toFixed(2)}x` : ""));
    return [i === 0 ? title : "", `\`${name}\``, seconds.toFixed(2), grouped(peakMegabytes), ...ratios];
  });
}

// Asking for the versions first also shows a missing tool before minutes are spent.
const versions = options.prepareOnly ? [] : [SAMPLY, "perf"].map((tool) => run([tool, "--version"]).trim());
const framePointers = framePointerRecording(options.folder, options.samples);
const dwarf = dwarfRecording(options.folder, options.megabytes);
if (!options.prepareOnly) {
  const rows = [
    ...rowsFor("Frame pointers", framePointers, [CHECK, REPAIRED_FOLDED]),
    ...rowsFor("DWARF", dwarf, [CHECK, FOLDED]),
  ];
  console.log(markdownTable([HEADING, ...rows], 2));
  console.log(`\nMeasured with Node ${process.versions.node}, ${versions.join(" and ")}.`);
}
