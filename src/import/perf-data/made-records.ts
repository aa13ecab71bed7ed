/** Writes the records of perf's pipe format. */
import type { BuildIdEntry } from "../../profile/recording-info.ts";
import { CpuMode } from "../records.ts";
import type { PerfEvent } from "./event.ts";
import { MAGIC, MAX_RECORD_BYTES, Misc, PIPE_HEADER_BYTES, RECORD_HEADER_BYTES, RecordType } from "./format.ts";

const BUILD_ID_BYTES = 20;
const UPDATE_OF_NAME = 2;
const Protection = { Read: 1, Write: 2, Execute: 4 } as const;
const Sharing = { Shared: 1, Private: 2 } as const;

export const u32s = (...values: number[]): Uint8Array => new Uint8Array(Uint32Array.from(values).buffer);
export const u64s = (...values: (number | bigint)[]): Uint8Array =>
  new Uint8Array(BigUint64Array.from(values, BigInt).buffer);

/** With a zero at its end, and as many more as fill a word. */
function paddedText(text: string): Uint8Array {
  const bytes = Buffer.from(text);
  return Buffer.concat([bytes], (bytes.length + 8) & ~7);
}

export function recordOf(type: number, misc: number, ...parts: Uint8Array[]): Uint8Array {
  const record = Buffer.concat([new Uint8Array(RECORD_HEADER_BYTES), ...parts]);
  record.writeUInt32LE(type, 0);
  record.writeUInt16LE(misc, 4);
  record.writeUInt16LE(record.length & MAX_RECORD_BYTES, 6);
  return record;
}

export const PIPE_HEADER = Buffer.concat([Buffer.from(MAGIC), u64s(PIPE_HEADER_BYTES)]);
export const END_OF_ROUND = recordOf(RecordType.FinishedRound, 0);

export function attributeRecord(attribute: Uint8Array, id: bigint): Uint8Array {
  return recordOf(RecordType.Attr, 0, attribute, u64s(id));
}

export function nameRecord(id: bigint, name: string): Uint8Array {
  return recordOf(RecordType.EventUpdate, 0, u64s(UPDATE_OF_NAME, id), paddedText(name));
}

export function featureRecord(feature: number, ...parts: Uint8Array[]): Uint8Array {
  return recordOf(RecordType.Feature, 0, u64s(feature), ...parts);
}

/** A string as features hold it. */
export function featureText(text: string): Uint8Array {
  const bytes = paddedText(text);
  return Buffer.concat([u32s(bytes.length), bytes]);
}

export function buildIdRecord({ path, buildId, kernel }: BuildIdEntry): Uint8Array {
  const id = Buffer.from(buildId, "hex").subarray(0, BUILD_ID_BYTES);
  const misc = Misc.BuildIdSize | (kernel ? CpuMode.Kernel : CpuMode.User);
  return recordOf(
    RecordType.BuildId,
    misc,
    u32s(-1),
    Buffer.concat([id], BUILD_ID_BYTES),
    u32s(id.length),
    paddedText(path),
  );
}

export interface UserMapping {
  pid: number;
  start: bigint;
  end: bigint;
  fileOffset: bigint;
  path: string;
  isReadable: boolean;
  isWritable: boolean;
  isExecutable: boolean;
  isShared: boolean;
  inode: { major: number; minor: number; number: bigint };
  /** Takes the inode's place. */
  buildId?: string;
}

/** Records of the kernel's kind. They end with the first event's fields, all zero, so they have no time and come first. */
export class MadeRecords {
  private readonly trailer: Uint8Array;

  constructor(first: PerfEvent) {
    this.trailer = new Uint8Array(first.tidFromEnd);
  }

  comm(pid: number, tid: number, name: string): Uint8Array {
    return recordOf(RecordType.Comm, 0, u32s(pid, tid), paddedText(name), this.trailer);
  }

  mapping(mapping: UserMapping): Uint8Array {
    const { pid, start, end, fileOffset, path, inode, buildId = "" } = mapping;
    const id = Buffer.from(buildId, "hex");
    const hasId = id.length > 0 && id.length <= BUILD_ID_BYTES;
    const identity = hasId
      ? [u32s(id.length), Buffer.concat([id], BUILD_ID_BYTES)]
      : [u32s(inode.major, inode.minor), u64s(inode.number, 0)];
    const protection =
      (mapping.isExecutable ? Protection.Execute : 0) |
      (mapping.isReadable ? Protection.Read : 0) |
      (mapping.isWritable ? Protection.Write : 0);
    return recordOf(
      RecordType.Mmap2,
      CpuMode.User | (mapping.isExecutable ? 0 : Misc.MmapData) | (hasId ? Misc.MmapBuildId : 0),
      ...[u32s(pid, pid), u64s(start, end - start, fileOffset), ...identity],
      ...[u32s(protection, mapping.isShared ? Sharing.Shared : Sharing.Private), paddedText(path), this.trailer],
    );
  }

  kernelMapping(path: string, start: bigint, end: bigint, fileOffset: bigint): Uint8Array {
    const place = u64s(start, end - start, fileOffset);
    return recordOf(RecordType.Mmap, CpuMode.Kernel, u32s(-1, 0), place, paddedText(path), this.trailer);
  }
}
