import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import {
  ATTR,
  attrOf,
  openPerfFile,
  type PerfFile,
  RECORD,
  recordsOf,
  SAMPLE,
  writePerfFile,
} from "../perf-data/file.ts";
import { bareEnvironment, benchFile, record, run } from "../tools.ts";
import { sampleParser, withFramePointersOnly, withStackCopyOnly } from "./sample.ts";
import { type KnownSample, knownSamples } from "./truth.ts";

const LARGEST_COPY = 65528;
const DEFAULT_COPY = 8192;
const EXCLUDE_CALLCHAIN_USER = 1 << 22;
const FEATURE = { commandLine: 11, eventDescription: 12 };
const CALL_GRAPH = `dwarf,${LARGEST_COPY}`;

/** Three ordinary recordings of the very same samples, and the right answers. */
export interface Twins {
  folder: string;
  framePointers: string;
  fullCopy: string;
  shortCopy: string;
  /** All of them, including those whose true stack is not known. */
  samples: number;
  known: KnownSample[];
}

export function recordTwins(command: string[], folder: string, frequency: number): Twins {
  mkdirSync(folder, { recursive: true });
  const [shim, path] = [join(folder, "keep-user-chain.so"), join(folder, "double.data")];
  run(["gcc", "-O2", "-shared", "-fPIC", benchFile("twin/keep-user-chain.c"), "-o", shim]);
  const options = ["-F", String(frequency), "--call-graph", CALL_GRAPH];
  record(path, options, command, { ...bareEnvironment(folder), LD_PRELOAD: shim });
  const twins = splitIntoTwins(openPerfFile(path), folder);
  rmSync(path);
  return twins;
}

export function splitIntoTwins(source: PerfFile, folder: string): Twins {
  return {
    folder,
    framePointers: writeTwin(source, join(folder, "fp.data"), 0),
    fullCopy: writeTwin(source, join(folder, "dwarf-64k.data"), LARGEST_COPY),
    shortCopy: writeTwin(source, join(folder, "dwarf-8k.data"), DEFAULT_COPY),
    ...knownSamples(source, folder),
  };
}

/** A `copySize` of 0 gives the frame-pointer recording. */
function writeTwin(source: PerfFile, path: string, copySize: number): string {
  const head = Buffer.from(source.head);
  const features = new Map([...source.features].map(([bit, body]) => [bit, Buffer.from(body)]));
  setMode(attrOf(head), copySize);
  // The description repeats the attribute, after a count and a size.
  const description = features.get(FEATURE.eventDescription);
  if (description) setMode(description.subarray(8), copySize);
  const commandLine = features.get(FEATURE.commandLine);
  const option = copySize ? `dwarf,${copySize}` : "fp";
  commandLine?.write(option.padEnd(CALL_GRAPH.length, "\0"), commandLine.indexOf(CALL_GRAPH));
  writePerfFile({ path, head, features }, twinRecords(source, copySize));
  return path;
}

function setMode(attr: Buffer, copySize: number): void {
  attr.writeUInt32LE(copySize, ATTR.stackSize);
  if (copySize) {
    attr.writeInt32LE(attr.readInt32LE(ATTR.flags) | EXCLUDE_CALLCHAIN_USER, ATTR.flags);
  } else {
    attr.writeInt32LE(attr.readInt32LE(ATTR.sampleType) & ~(SAMPLE.regs | SAMPLE.stack), ATTR.sampleType);
    attr.writeBigUInt64LE(0n, ATTR.regsMask);
  }
}

function* twinRecords(source: PerfFile, copySize: number): Generator<Buffer> {
  const parse = sampleParser(source);
  for (const { type, bytes } of recordsOf(source)) {
    if (type !== RECORD.sample) yield bytes;
    else yield copySize ? withStackCopyOnly(parse(bytes), copySize) : withFramePointersOnly(parse(bytes));
  }
}
