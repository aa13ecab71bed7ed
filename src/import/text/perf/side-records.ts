import type { RecordingInfo } from "../../../profile/recording-info.ts";
import { fromHalves } from "../../../util/address.ts";
import { hexHalves, type TextSink } from "../printed.ts";

const NUMBER = "(?:0x)?([0-9a-f]{1,16})";
const MAPPING = new RegExp(
  `^MMAP2? (-?\\d{1,10})/-?\\d+: \\[${NUMBER}\\(${NUMBER}\\) @ ${NUMBER}([^\\]]*)\\]: (?:([rwxps-]{4}|[rx]) )?(.*)$`,
);
const BUILD_ID = /^ <([0-9a-f]+)>$/;
const INODE = /^ ([0-9a-f]+):([0-9a-f]+) (\d{1,20}) (\d{1,20})$/;
const COMM = /^COMM( exec)?: (.*):(\d{1,10})(?:\/(\d{1,10}))?$/;
const FORK = /^FORK\((\d{1,10}):(\d{1,10})\):\((-?\d{1,10}):(-?\d{1,10})\)/;
const LOST = /^LOST(?:_SAMPLES)?(?:: id:\d+:)? lost(?: samples )?[ :](\d{1,20})\b/;

function hexNumber(digits: string): number {
  const { low, high } = hexHalves(digits);
  return fromHalves(low, high);
}

/** Reads what follows `PERF_RECORD_`. Kinds that say nothing about stacks are passed over. */
export function readSideRecord(text: string, info: RecordingInfo, sink: TextSink): void {
  const mapping = MAPPING.exec(text);
  if (mapping) readMapping(mapping, sink);
  const comm = COMM.exec(text);
  if (comm) sink.comm(Number(comm[3]), Number(comm[4] ?? comm[3]), comm[2], comm[1] !== undefined);
  const fork = FORK.exec(text)?.map(Number);
  if (fork) sink.fork(fork[1], fork[2], fork[3], fork[4], false);
  info.lostSamples += Number(LOST.exec(text)?.[1] ?? 0);
}

function readMapping([, pid, start, length, offset, identity, protection, path]: string[], sink: TextSink): void {
  const inode = INODE.exec(identity);
  sink.mapping({
    pid: Number(pid),
    kernel: pid === "-1",
    start: hexNumber(start),
    end: hexNumber(start) + hexNumber(length),
    fileOffset: hexNumber(offset),
    executable: protection?.includes("x") ?? true,
    writable: protection?.includes("w"),
    path,
    buildId: BUILD_ID.exec(identity)?.[1],
    inode: inode ? { major: hexNumber(inode[1]), minor: hexNumber(inode[2]), number: BigInt(inode[3]) } : undefined,
    generation: inode ? Number(inode[4]) : undefined,
  });
}
