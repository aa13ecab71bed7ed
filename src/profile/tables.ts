/** Making tables and profiles from others. None is changed once it is made. */
import { lazy } from "../util/memo.ts";
import type { Profile } from "./profile.ts";
import { type ColumnForm, type Numbers, TABLES, type TableName } from "./schema.ts";

export type Row<Name extends TableName> = Record<Exclude<keyof Profile[Name], "length">, number>;
export type Columns = Record<string, Numbers>;

/** A table whose columns are made when they are first read, so that a question pays only for its own. */
export function tableFrom<Name extends TableName>(
  name: Name,
  length: number,
  columnOf: (column: string, form: ColumnForm) => Numbers,
): Profile[Name] {
  const columns = Object.entries<ColumnForm>(TABLES[name]).map(([column, form]) => [
    column,
    () => columnOf(column, form),
  ]);
  return withParts({ length }, Object.fromEntries(columns)) as Profile[Name];
}

/** Full of zeros, for the caller to fill. */
export function emptyTable<Name extends TableName>(name: Name, length: number): Profile[Name] {
  return tableFrom(name, length, (_, { type }) => new type(length));
}

/** A column that the rows leave out is 0. */
export function tableOfRows<Name extends TableName>(name: Name, rows: readonly Partial<Row<Name>>[]): Profile[Name] {
  const table = emptyTable(name, rows.length);
  for (const column of Object.keys(TABLES[name]) as (keyof Row<Name>)[]) {
    const values = table[column] as Numbers;
    for (let row = 0; row < rows.length; row++) values[row] = rows[row][column] ?? 0;
  }
  return table;
}

export function rowsOf<Name extends TableName>(name: Name, table: Profile[Name]): Row<Name>[] {
  const columns = Object.keys(TABLES[name]).map((column) => [column, (table as unknown as Columns)[column]] as const);
  const rowAt = (row: number): unknown => Object.fromEntries(columns.map(([column, values]) => [column, values[row]]));
  return Array.from({ length: table.length }, (_, row) => rowAt(row) as Row<Name>);
}

/** Some rows of a table, numbered afresh. */
export function selectRows<Name extends TableName>(name: Name, table: Profile[Name], rows: Int32Array): Profile[Name] {
  return tableFrom(name, rows.length, (column, { type }) => {
    const [from, to] = [(table as unknown as Columns)[column], new type(rows.length)];
    for (let row = 0; row < rows.length; row++) to[row] = from[rows[row]];
    return to;
  });
}

/** The ids below `length` that pass a test. */
export function rowsWhere(length: number, test: (row: number) => boolean): Int32Array {
  const rows = new Int32Array(length);
  let count = 0;
  for (let row = 0; row < length; row++) if (test(row)) rows[count++] = row;
  return rows.subarray(0, count);
}

/** A profile or a table with some parts replaced. Unlike spreading, this reads no part before it is needed. */
export function withParts<T extends object>(original: T, parts: { [Key in keyof T]?: () => T[Key] }): T {
  const result = Object.create(original);
  for (const [key, make] of Object.entries(parts)) {
    Object.defineProperty(result, key, { get: lazy(make as () => unknown), enumerable: true });
  }
  return result;
}
