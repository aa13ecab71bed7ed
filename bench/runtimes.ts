import { spawnSync } from "node:child_process";
import { readFileSync, rmSync } from "node:fs";
import { open } from "node:fs/promises";
import { basename, join } from "node:path";
import { bareEnvironment, benchFile, folderFromArguments, grouped, markdownTable, STACKPROOF } from "./tools.ts";

const USAGE = `Usage: npm run bench:runtimes -- FOLDER [python] [java] [node]

Compares the ten hottest functions of a real program with what its runtime's own profiler, or py-spy, says.
Needs Python with numpy as $PYTHON or on the PATH, py-spy as $PY_SPY or on the PATH, and a JDK.`;
const ROWS = 10;

interface Frame {
  symbol: string | null;
  file?: string;
  module: string | null;
  inlined?: boolean;
}

interface Subject {
  title: string;
  peer: string;
  command(): string[];
  /** The function that a stack of ours is charged to, if the peer would have sampled it. */
  chargedTo(frames: Frame[]): string | undefined;
  /** The stack as the peer sees it, if it is known to lose a frame. */
  asPeerSees?(frames: Frame[]): Frame[];
  /** A function for each sample. A peer inside the runtime is part of the command, so both see the same compiled code. */
  peerSamples(command: string[]): string[];
}

const { folder, chosen, inFolder } = folderFromArguments(USAGE);
const written = (name: string): string => readFileSync(join(folder, name), "utf8");
const wasRead = ({ module }: Frame): boolean => /^\[(python|java|node)\]$/.test(module ?? "");

function innermostWithFile(frames: Frame[]): string | undefined {
  const { symbol, file } = frames.find((frame) => wasRead(frame) && frame.file) ?? {};
  return file && `${symbol?.replace(/^(\(anonymous\)|<\w+>) .*/, "$1")} (${basename(file)})`;
}

const PYTHON: Subject = {
  title: "Python: `bench/workloads/report.py`, which uses the standard library and numpy",
  peer: "py-spy",
  command: () => [process.env.PYTHON ?? "python3", benchFile("workloads/report.py"), "150"],
  // py-spy leaves out the class.
  chargedTo: (frames) => innermostWithFile(frames)?.replace(/^\S*\.(?=\S+ )/, ""),
  peerSamples(command) {
    const options = ["--format", "raw", "--rate", "200", "--nolineno", "--output", "py-spy.txt"];
    // py-spy can fail to reap the program after it has written its file, so only the file counts.
    rmSync(join(folder, "py-spy.txt"), { force: true });
    const settings = { cwd: folder, env: bareEnvironment(folder) };
    spawnSync(process.env.PY_SPY ?? "py-spy", ["record", ...options, "--", ...command], settings);
    return [...written("py-spy.txt").matchAll(/([^;\n]+) \(([^;\n]+)\) (\d+)$/gm)].flatMap(([, name, file, count]) =>
      Array(Number(count)).fill(`${name} (${basename(file)})`),
    );
  },
};

const JAVA: Subject = {
  title: "Java: javac on 300 generated classes, 12 times in one JVM",
  peer: "JFR",
  command() {
    inFolder(["javac", "-d", ".", benchFile("workloads/Compiling.java")]);
    return ["java", "-XX:StartFlightRecording=jdk.ExecutionSample#period=1ms,filename=java.jfr", "Compiling", "12"];
  },
  // JFR samples only threads that are in Java code.
  chargedTo: (frames) => (frames[0]?.file && wasRead(frames[0]) ? frames[0].symbol?.replace(/\(.*/, "") : undefined),
  peerSamples() {
    const text = inFolder([
      "jfr",
      "print",
      "--json",
      "--stack-depth",
      "1",
      "--events",
      "jdk.ExecutionSample",
      "java.jfr",
    ]);
    type JfrFrame = { method: { name: string; type: { name: string } } };
    const events: { values: { stackTrace: { frames: JfrFrame[] } } }[] = JSON.parse(text).recording.events;
    return events.flatMap(({ values }) => {
      const method = values.stackTrace.frames[0]?.method;
      return method ? `${method.type.name.replaceAll("/", ".")}.${method.name}` : [];
    });
  },
};

const NODE: Subject = {
  title: "Node: tsc on stackproof's source",
  peer: "--cpu-prof",
  command() {
    const [tsc, entry] = ["../node_modules/typescript/lib/tsc.js", "../src/index.ts"].map(benchFile);
    const options = "--noEmit --allowImportingTsExtensions --module nodenext --target esnext".split(" ");
    const types = ["--types", "node", "--typeRoots", benchFile("../node_modules/@types")];
    return [
      process.execPath,
      "--cpu-prof",
      "--cpu-prof-name=node.cpuprofile",
      tsc,
      ...options,
      "--strict",
      "--skipLibCheck",
      ...types,
      entry,
    ];
  },
  // V8 charges the collector to no function, and its profile is written as the process exits.
  chargedTo: (frames) =>
    frames.some(({ symbol }) => /Heap::CollectGarbage|node::profiler::/.test(symbol ?? ""))
      ? undefined
      : innermostWithFile(frames),
  // V8 walks by frame pointer, so it skips the function that called a builtin with no frame, such as an inline cache.
  asPeerSees(frames) {
    const [leaf, ...callers] = frames;
    const isSkipped = /^Builtins_(?!.*Handler$)/.test(leaf?.symbol ?? "") && callers[0] && wasRead(callers[0]);
    return isSkipped ? callers.slice(callers.findIndex(({ inlined }) => !inlined) + 1) : frames;
  },
  peerSamples() {
    type Node = { id: number; children?: number[]; callFrame: { functionName: string; url: string } };
    const { nodes, samples }: { nodes: Node[]; samples: number[] } = JSON.parse(written("node.cpuprofile"));
    const names = new Map<number, string | undefined>();
    // Parents come first, and a builtin is charged to its caller.
    for (const { id, children = [], callFrame } of nodes) {
      if (callFrame.url) names.set(id, `${callFrame.functionName || "(anonymous)"} (${basename(callFrame.url)})`);
      for (const child of children) names.set(child, names.get(id));
    }
    return samples.flatMap((id) => names.get(id) ?? []);
  },
};

/** As recorded, and then as the peer would see them, if that differs. */
async function ourSamples({ chargedTo, asPeerSees }: Subject, command: string[]): Promise<string[][]> {
  inFolder([...STACKPROOF, "record", "--", ...command]);
  // As one text, the stacks would be too long for a string.
  inFolder([...STACKPROOF, "stacks", "--format", "jsonl", "-o", "stacks.jsonl"]);
  const samples: string[][] = asPeerSees ? [[], []] : [[]];
  for await (const line of (await open(join(folder, "stacks.jsonl"))).readLines()) {
    const { frames } = JSON.parse(line);
    for (const [at, name] of [chargedTo(frames), asPeerSees && chargedTo(asPeerSees(frames))].entries())
      if (name) samples[at].push(name);
  }
  return samples;
}

function sharesOf(samples: string[]): Map<string, number> {
  const shares = new Map<string, number>();
  for (const name of samples) shares.set(name, (shares.get(name) ?? 0) + 100 / samples.length);
  return shares;
}

function topOf(shares: Map<string, number>): string[] {
  const ranked = [...shares].sort((a, b) => b[1] - a[1]);
  return ranked.slice(0, ROWS).map(([name]) => name);
}

for (const [id, subject] of Object.entries({ python: PYTHON, java: JAVA, node: NODE })) {
  if (chosen.length > 0 && !chosen.includes(id)) continue;
  const command = subject.command();
  const ourViews = await ourSamples(subject, command);
  const peerSamples = subject.peerSamples(command);
  const [theirs, ...ours] = [peerSamples, ...ourViews].map(sharesOf);
  const agreed = ours.map((view) => topOf(view).filter((name) => topOf(theirs).includes(name)).length);
  const rows = topOf(theirs).map((name) => [
    `\`${name}\``,
    ...[theirs, ...ours].map((shares) => (shares.get(name) ?? 0).toFixed(1)),
  ]);
  const counts = [peerSamples, ourViews[0]].map(({ length }) => grouped(length)).join(" and ");
  const heading = ["Function", `${subject.peer} %`, ...["stackproof %", "With its skip %"].slice(0, ours.length)];
  console.log(`${subject.title}; ${counts} samples; ${agreed.join(" and ")} of the top ${ROWS} agree.\n`);
  console.log(`${markdownTable([heading, ...rows])}\n`);
}
