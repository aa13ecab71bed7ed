/** Lays out a plain file-format perf.data: header, ids, attributes, records, features. */
import type { PerfEvent } from "../../import/perf-data/event.ts";
import { FEATURE_BITS, Feature, FILE_HEADER_BYTES, MAGIC, SECTION_BYTES } from "../../import/perf-data/format.ts";
import type { Section } from "../../import/perf-data/header.ts";
import { END_OF_ROUND } from "../../import/perf-data/made-records.ts";
import { COMPRESSION_FEATURE, type Packer } from "../../import/perf-data/packing.ts";
import type { PerfDataInput, Progress } from "../../import/perf-data/recording.ts";
import { fixedAttributes, plainAttributes } from "./attributes.ts";
import { BlockWriter, words } from "./block-writer.ts";
import { type ChainSource, RecordWriter } from "./records.ts";

/** A recording whose header has seen all of it. */
export type ReadInput = Pick<PerfDataInput, "header" | "file" | "readAgain">;

/** These describe how the input was stored. */
const STORAGE_FEATURES: number[] = [Feature.Directory, Feature.Compressed, Feature.Unfinished];
/** Any other empty feature is only the mark that ends a pipe's list of them. */
const FLAG_FEATURES: number[] = [Feature.BranchStack, Feature.Stat];
const NAME_ALIGNMENT = 64;

/**
 * Copies a recording that has been read once, with new user chains, or without `chains` as it is. `packer` compresses
 * its records. Returns the depth of the deepest chain.
 */
export async function writeRecording(
  input: ReadInput,
  chains: ChainSource | undefined,
  out: BlockWriter,
  progress?: Progress,
  packer?: Packer,
): Promise<number> {
  const { header } = input;
  const events = header.events.all;
  const attrs = chains ? fixedAttributes(events) : plainAttributes(events);
  out.append(new Uint8Array(FILE_HEADER_BYTES));
  const ids = events.map((event) => out.append(wholeIds(event)));
  const attrTable = out.append(Buffer.concat(attrs.flatMap((attr, index) => [attr, sectionBytes(ids[index])])));
  const eventTypes = out.append(header.readSection(header.eventTypes));

  const dataStart = out.position;
  const recordsOut = packer ? new BlockWriter({ write: (block) => out.append(packer.pack(block as Uint8Array)) }) : out;
  const records = new RecordWriter(header, recordsOut, chains);
  await input.readAgain(records, progress);
  // A size of zero would mean that perf was killed.
  if (recordsOut.position === (packer ? 0 : dataStart)) recordsOut.append(END_OF_ROUND);
  recordsOut.flush();
  const data = { offset: dataStart, size: out.position - dataStart };

  const features = featureWriters(input, attrs, records, out);
  if (packer) features.set(Feature.Compressed, () => out.append(COMPRESSION_FEATURE));
  const bitmap = writeFeatures(features, out);
  const sections = [attrTable, data, eventTypes.size > 0 ? eventTypes : { offset: 0, size: 0 }].map(sectionBytes);
  const sizes = words(FILE_HEADER_BYTES, attrs[0].length + SECTION_BYTES);
  out.overwrite(0, Buffer.concat([Buffer.from(MAGIC), sizes, ...sections, bitmap]));
  return records.deepest;
}

function sectionBytes({ offset, size }: Section): Uint8Array {
  return words(offset, size);
}

function wholeIds({ ids }: PerfEvent): Uint8Array {
  return ids.subarray(0, ids.length & ~7);
}

function featureWriters(
  { header, file }: ReadInput,
  attrs: Uint8Array[],
  { buildIds, traceIndex }: RecordWriter,
  out: BlockWriter,
): Map<number, () => void> {
  const writers = new Map<number, () => void>();
  for (const [feature, section] of header.features) {
    if (STORAGE_FEATURES.includes(feature) || (section.size === 0 && !FLAG_FEATURES.includes(feature))) continue;
    writers.set(feature, () => out.copy(file, section));
  }
  writers.set(Feature.EventDescriptions, () => out.append(eventDescriptions(header.events.all, attrs)));
  if (buildIds.length > 0) {
    const copyListed = writers.get(Feature.BuildId);
    writers.set(Feature.BuildId, () => {
      copyListed?.();
      out.append(Buffer.concat(buildIds));
    });
  }
  if (traceIndex.length > 0 || writers.has(Feature.AuxTrace)) {
    const index = Buffer.concat([words(traceIndex.length), ...traceIndex.map(sectionBytes)]);
    writers.set(Feature.AuxTrace, () => out.append(index));
  }
  return writers;
}

/** Returns the header's bitmap of features. */
function writeFeatures(writers: Map<number, () => void>, out: BlockWriter): Uint8Array {
  const bitmap = new Uint8Array(FEATURE_BITS / 8);
  const table = out.append(new Uint8Array(SECTION_BYTES * writers.size));
  const entries = [...writers]
    .sort(([a], [b]) => a - b)
    .map(([feature, write]) => {
      const offset = out.position;
      write();
      bitmap[feature >> 3] |= 1 << (feature & 7);
      return words(offset, out.position - offset);
    });
  out.overwrite(table.offset, Buffer.concat(entries));
  return bitmap;
}

/** Made afresh, since it repeats the attributes, and a pipe or a killed perf may have left none. */
function eventDescriptions(events: readonly PerfEvent[], attrs: Uint8Array[]): Uint8Array {
  const pair = (first: number, second: number): Uint8Array => new Uint8Array(Uint32Array.of(first, second).buffer);
  const entries = events.flatMap((event, index) => {
    const name = Buffer.from(event.info.name);
    const size = (name.length + NAME_ALIGNMENT) & -NAME_ALIGNMENT;
    const ids = wholeIds(event);
    return [attrs[index], pair(ids.length / 8, size), Buffer.concat([name], size), ids];
  });
  return Buffer.concat([pair(events.length, attrs[0].length), ...entries]);
}
