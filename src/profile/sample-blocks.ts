/** The samples a block at a time, so that a question about millions of them unpacks only its own, and keeps few. */
import { remember } from "../util/memo.ts";
import type { SampleTable, TimeRange } from "./profile.ts";
import { type ColumnForm, type Numbers, TABLES } from "./schema.ts";
import { type Columns, tableFrom } from "./tables.ts";

export const BLOCK_ROWS = 1 << 16;

export interface SampleBlock {
  length: number;
  /** May unpack the columns afresh at each call. */
  read(): SampleTable;
  /** If it is known without reading: a range that holds all its samples, with the waits that they begin. */
  span?: TimeRange;
}

const blocksOfJoined = new WeakMap<SampleTable, readonly SampleBlock[]>();
const columnOf = (table: SampleTable, column: string): Columns[string] => (table as unknown as Columns)[column];

export function blocksOf(samples: SampleTable): readonly SampleBlock[] {
  return blocksOfJoined.get(samples) ?? evenBlocksOf(samples);
}

/** All but the last have `BLOCK_ROWS`. */
export function evenBlocksOf(samples: SampleTable): readonly SampleBlock[] {
  const known = blocksOfJoined.get(samples);
  if (known?.every(({ length }, at) => length === BLOCK_ROWS || at === known.length - 1)) return known;
  return blockLengths(samples.length).map((length, at) => {
    const part = (column: string): Columns[string] =>
      columnOf(samples, column).subarray(at * BLOCK_ROWS, at * BLOCK_ROWS + length);
    return { length, read: () => tableFrom("samples", length, part) };
  });
}

export function blockLengths(rows: number): number[] {
  return Array.from({ length: Math.ceil(rows / BLOCK_ROWS) }, (_, at) => Math.min(rows - at * BLOCK_ROWS, BLOCK_ROWS));
}

/** A copy of the first rows of a table, which keeps only one value of a column that has no other. */
export function copiedBlock(samples: SampleTable, length: number): SampleBlock {
  const columns = new Map(
    Object.keys(TABLES.samples).map((column) => {
      const values = columnOf(samples, column).subarray(0, length);
      return [column, commonValueOf(values) ?? values.slice()];
    }),
  );
  const read = (): SampleTable =>
    tableFrom("samples", length, (column, { type }) => {
      const kept = columns.get(column) ?? 0;
      return typeof kept === "number" ? columnOfOneValue(type, length, kept) : kept;
    });
  return { length, read };
}

const MOST_SHARED = 16;
const shared = new Map<string, Numbers>();

/** Most columns of most blocks are such, so full blocks share them. */
export function columnOfOneValue(type: ColumnForm["type"], length: number, value: number): Numbers {
  const make = (): Numbers => (value === 0 ? new type(length) : new type(length).fill(value));
  if (shared.size > MOST_SHARED) shared.clear();
  return length === BLOCK_ROWS ? remember(shared, `${type.name} ${value}`, make) : make();
}

/** One table, whose columns are put together when they are first read. */
export function joinBlocks(blocks: readonly SampleBlock[]): SampleTable {
  const length = blocks.reduce((sum, block) => sum + block.length, 0);
  const samples = tableFrom("samples", length, (column, { type }) => {
    if (blocks.length === 1) return columnOf(blocks[0].read(), column);
    const values = new type(length);
    let at = 0;
    for (const block of blocks) {
      const part = columnOf(block.read(), column);
      // Pages that are never written take no memory.
      if (commonValueOf(part) !== 0) values.set(part, at);
      at += block.length;
    }
    return values;
  });
  blocksOfJoined.set(samples, blocks);
  return samples;
}

/** Undefined if they differ. */
export function commonValueOf(values: Columns[string]): number | undefined {
  const first = values[0] ?? 0;
  for (let row = 0; row < values.length; row++) if (values[row] !== first) return undefined;
  return first;
}
