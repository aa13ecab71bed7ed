/** The form of each part of a profile: what makes empty tables, and what a profile from a file is held to. */
import { CAUSE_IDS } from "./causes.ts";
import { NONE, type Profile } from "./profile.ts";
import { EVIDENCE, ORIGINS, PROBLEM_KINDS, VERDICTS } from "./verdicts.ts";

export type Numbers = Uint8Array | Uint16Array | Int32Array | Uint32Array | Float64Array;
export type PartName = Exclude<keyof Profile, "file" | "selection">;
export type TableName = keyof typeof TABLES;
/** Gives the number of rows in a part. */
export type Lengths = (part: PartName) => number;

export interface ColumnForm {
  type: {
    new (length: number): Numbers;
    new (buffer: ArrayBuffer, offset: number, length: number): Numbers;
    BYTES_PER_ELEMENT: number;
  };
  /** The least value, and the first that is too large. `row` is the row's own id. */
  least?: number;
  below?: PartName | "row" | number;
}

const plain = (type: ColumnForm["type"], below?: number): ColumnForm => ({ type, below });
const idIn = (below: PartName | "row", least = 0): ColumnForm => ({ type: Int32Array, least, below });
const amount: ColumnForm = { type: Float64Array, least: 0, below: Number.POSITIVE_INFINITY };

export const TABLES = {
  samples: {
    trace: idIn("traces"),
    timeLow: plain(Uint32Array),
    timeHigh: plain(Uint32Array),
    cpu: plain(Int32Array),
    count: amount,
    period: amount,
    blocked: amount,
    runnable: amount,
    running: amount,
    payloadStart: plain(Uint32Array),
    payloadSize: plain(Uint16Array),
  },
  waits: {
    trace: idIn("traces"),
    start: amount,
    blocked: amount,
    runnable: amount,
    unknown: amount,
    flags: plain(Uint8Array),
    waker: idIn("wakers", NONE),
    syscall: idIn("texts"),
  },
  wakers: { thread: idIn("threads"), stack: idIn("stacks", NONE), outcome: idIn("outcomes") },
  traces: {
    event: idIn("events"),
    thread: idIn("threads"),
    recordedStack: idIn("stacks", NONE),
    repairedStack: idIn("stacks", NONE),
    recordedOutcome: idIn("outcomes"),
    repairedOutcome: idIn("outcomes"),
    count: amount,
    period: amount,
    periodVariance: amount,
    running: amount,
    blocked: amount,
    runnable: amount,
  },
  stacks: { parent: idIn("row", NONE), judgedFrame: idIn("judgedFrames") },
  judgedFrames: {
    frame: idIn("frames"),
    origin: plain(Uint8Array, ORIGINS.length),
    evidence: plain(Uint8Array, EVIDENCE.length),
    link: plain(Uint8Array),
    position: plain(Uint8Array),
    blames: idIn("blames"),
    conclusion: idIn("texts"),
  },
  frames: {
    module: idIn("modules"),
    image: plain(Int32Array),
    offsetLow: plain(Int32Array),
    offsetHigh: plain(Int32Array),
    flags: plain(Uint8Array),
    location: idIn("locations"),
    activity: idIn("locations"),
    distance: plain(Float64Array),
    jitSymbol: idIn("texts"),
    rule: idIn("texts"),
    framePointer: idIn("texts"),
    instruction: idIn("texts"),
  },
  locations: {
    function: idIn("functions"),
    file: idIn("texts"),
    line: plain(Uint32Array),
    inlinedInto: idIn("row", NONE),
    name: idIn("texts"),
  },
  functions: {
    name: idIn("texts"),
    module: idIn("modules"),
    script: idIn("texts"),
    package: idIn("texts"),
    file: idIn("texts"),
    line: plain(Uint32Array),
    column: plain(Uint32Array),
    otherNames: idIn("texts"),
  },
  tailCalls: { caller: idIn("frames"), callee: idIn("frames"), judgedFrame: idIn("judgedFrames") },
  payloads: { bytes: plain(Uint8Array) },
} satisfies { [Name in PartName]?: Record<Exclude<keyof Profile[Name], "length">, ColumnForm> };

export function fitsForm(values: Numbers, { least = 0, below }: ColumnForm, lengths: Lengths): boolean {
  if (below === undefined) return true;
  if (below === "row") return areEarlierRows(values, least);
  const limit = typeof below === "number" ? below : lengths(below);
  return values instanceof Int32Array ? areIdsWithin(values, least, limit) : areWithin(values, least, limit);
}

function areEarlierRows(ids: Numbers, least: number): boolean {
  for (let row = 0; row < ids.length; row++) if (ids[row] < least || ids[row] >= row) return false;
  return true;
}

/** Apart from `areWithin`, since V8 compiles a loop again for each type of array that it meets. */
function areIdsWithin(ids: Int32Array, least: number, limit: number): boolean {
  for (let row = 0; row < ids.length; row++) if (ids[row] < least || ids[row] >= limit) return false;
  return true;
}

function areWithin(values: Numbers, least: number, limit: number): boolean {
  for (let row = 0; row < values.length; row++) if (!(values[row] >= least && values[row] < limit)) return false;
  return true;
}

type Shape = (value: unknown, lengths: Lengths) => boolean;

const text: Shape = (value) => typeof value === "string";
const number: Shape = (value) => typeof value === "number";
const oneOf =
  (values: readonly unknown[]): Shape =>
  (value) =>
    values.includes(value);
const optional =
  (shape: Shape): Shape =>
  (value, lengths) =>
    value === undefined || shape(value, lengths);
const listOf =
  (shape: Shape): Shape =>
  (value, lengths) =>
    Array.isArray(value) && value.every((item) => shape(item, lengths));
const valuesOf =
  (shape: Shape): Shape =>
  (value, lengths) =>
    !!value && listOf(shape)(Object.values(value), lengths);
const indexIn =
  (part: PartName): Shape =>
  (value, lengths) =>
    Number.isInteger(value) && Number(value) >= 0 && Number(value) < lengths(part);
const having =
  (fields: Record<string, Shape>): Shape =>
  (value, lengths) =>
    !!value &&
    Object.entries(fields).every(([name, shape]) => shape((value as Record<string, unknown>)[name], lengths));

const [cause, verdict] = [oneOf(CAUSE_IDS), oneOf(VERDICTS)];
const named = having({ function: text, module: text });
const cures = listOf(having({ text, command: optional(text) }));
const findings = listOf(
  having({ cause, samples: number, title: text, cures, culprits: listOf(named), example: listOf(named) }),
);

const diagnosis: Shape = having({
  samplesByEvent: listOf(number),
  verdicts: valuesOf(number),
  repair: having({ verdicts: valuesOf(number), shifts: listOf(named) }),
  findings,
  findingsByEvent: optional(listOf(findings)),
  asRepaired: optional((value, lengths) => diagnosis(value, lengths)),
});

const runFacts = having({
  wallNs: number,
  cpuNs: (value, lengths) => value === null || number(value, lengths),
  ...{ systemNs: optional(number), switches: optional(number), observedNs: optional(number) },
  gaugeNs: optional(number),
  counts: optional(listOf(having({ value: number, runningNs: number }))),
});

export const isRunFacts = (value: unknown): boolean => runFacts(value, () => 0);

const coverage = having({
  events: listOf(having({ samples: number, period: number, throttledNs: number, countedShare: number })),
  spanNs: number,
  tasks: number,
  remainderNs: number,
  times: listOf(having({ pid: number, tid: number, comm: text, cpuNs: number })),
  privileged: listOf(text),
  survivors: listOf(having({ pid: number, comm: text })),
});

const threadFilter = having({
  pids: optional(listOf(number)),
  tids: optional(listOf(number)),
  comms: optional(listOf(text)),
});

/** The parts that are not tables. */
export const OBJECTS: Record<Exclude<PartName, TableName>, Shape> = {
  recording: having({
    ...{ format: text, lostSamples: number, skippedRecords: number, filteredOut: number },
    ...{ run: optional(runFacts), coverage: optional(coverage), threadFilters: optional(listOf(threadFilter)) },
  }),
  events: listOf(having({ name: text, quantity: text, userStacks: text })),
  threads: listOf(
    having({
      pid: number,
      tid: number,
      comm: text,
      addressSpace: indexIn("loadBiases"),
      life: optional(having({ start: number, end: number })),
    }),
  ),
  modules: listOf(having({ kind: text, path: text, buildId: optional(text) })),
  outcomes: listOf(having({ verdict, causes: listOf(cause), mainCause: optional(cause), mayLack: having({}) })),
  causeTitles: valuesOf(text),
  texts: listOf(text),
  blames: listOf(listOf(having({ cause, verdict, kind: oneOf(PROBLEM_KINDS), mark: text }))),
  loadBiases: listOf(valuesOf(number)),
  diagnosis: optional(diagnosis),
  processes: optional(
    listOf(
      having({
        ...{ pid: number, parent: optional(number), name: optional(text), command: optional(listOf(text)) },
        ...{ start: optional(number), end: optional(number) },
      }),
    ),
  ),
  sourceChecksums: optional(valuesOf(text)),
};
