/** Lanes over time, and under them the phases, bursts and waits with the options that select each. */
import type { Leaders } from "../../query/activity.ts";
import { STATES } from "../../query/lanes.ts";
import type { InThread, Span, Timeline } from "../../query/timeline.ts";
import { grouped, printable } from "../../util/text.ts";
import { amountIn, prose } from "./figures.ts";
import { type Cell, joinBlocks, shortName, table } from "./layout.ts";
import type { Style } from "./style.ts";

type Lane = Timeline["lanes"][number];

export interface TimelineView {
  /** How many lanes to show. */
  limit: number;
}

const [LABEL_WIDTH, AMOUNT_WIDTH] = [21, 8];
const BARS = "▁▂▃▄▅▆▇█";
const [QUEUED, ASLEEP] = ["░", "·"];
const PHASE_NAMES = "ABCDEFGHIJKL";
/** A thread that ran for less of a bucket is drawn as it otherwise was. */
const LEAST_BAR = 0.02;

/** How many buckets fit. */
export function bucketsIn({ width }: Style): number {
  return width - LABEL_WIDTH - AMOUNT_WIDTH - 1;
}

export function renderTimeline(timeline: Timeline, view: TimelineView, style: Style): string {
  const { file, start, end, lanes, by, bucketNs, hasWaits, basis } = timeline;
  const name = file === "-" ? "standard input" : file;
  if (lanes.length === 0) return joinBlocks([prose(`${name}: nothing ran in ${timeline.time} s.`, style)]);
  const running = lanes.reduce((sum, { totals }) => sum + totals.running, 0);
  const count = `${grouped(lanes.length)} ${lanes.length === 1 ? by : by === "thread" ? "threads" : "processes"}`;
  const summary = `${name}: ${lengthOf({ start, end })}, ${count}, ${basis === "spacing" ? "about " : ""}${amountIn("ns", running)} on a CPU`;
  const legend = `${BARS[0]} to ${BARS.at(-1)} running${hasWaits ? `, ${QUEUED} waiting for a CPU, ${ASLEEP} asleep` : ""}. A column is ${amountIn("ns", bucketNs)}.`;
  const notes = [
    "Give these options to top, or to timeline to zoom in.",
    !hasWaits && timeline.waits.length > 0 && "`stackproof record --blocked` says what threads wait for.",
  ];
  return joinBlocks([
    prose(summary, style),
    [...chart(timeline, view, style), ...prose(legend, style).map(style.dim)],
    ...tables(timeline, style),
    prose(notes.filter(Boolean).join(" "), style).map(style.dim),
  ]);
}

function lengthOf({ start, end }: Pick<Span, "start" | "end">): string {
  return amountIn("ns", 1e9 * (end - start));
}

function chart({ lanes, phases, start, end, bucketNs, by }: Timeline, { limit }: TimelineView, style: Style): string[] {
  const buckets = lanes[0].running.length;
  const row = (label: string, cells: string, amount = ""): string =>
    `${label.padEnd(LABEL_WIDTH)}${cells} ${amount.padStart(AMOUNT_WIDTH)}`.trimEnd();
  const ranked = lanes.toSorted((a, b) => b.totals.running - a.totals.running);
  const rest = new Set(lanes.length > limit + 1 ? ranked.slice(limit) : []);
  const laneRow = (lane: Pick<Lane, "running" | "queued" | "asleep">, label: string): string => {
    const total = lane.running.reduce((sum, ns) => sum + ns, 0);
    // Where several threads share a lane, a full bar is as many CPUs as they ever kept busy.
    const cpus = by === "thread" && "pid" in lane ? 1 : Math.max(Math.round(Math.max(...lane.running) / bucketNs), 1);
    const cells = lane.running.map((ns, at) =>
      cell(ns / (cpus * bucketNs), lane.queued[at] / bucketNs, lane.asleep[at] / bucketNs, style),
    );
    return row(label, cells.join(""), amountIn("ns", total));
  };
  const [running, queued, asleep] = STATES.map((state) =>
    Array.from({ length: buckets }, (_, at) => [...rest].reduce((sum, lane) => sum + lane[state][at], 0)),
  );
  const ruler = new Array<string>(buckets).fill("─");
  for (let at = 0, next = 0; at < phases.length; at++) {
    const column = Math.min(
      Math.max(Math.floor((buckets * (phases[at].start - start)) / (end - start)), next),
      buckets - phases.length + at,
    );
    ruler[column] = PHASE_NAMES[at];
    next = column + 1;
  }
  const digits = Math.max(2 - Math.floor(Math.log10(end - start)), 0);
  const [first, middle, last] = [start, (start + end) / 2, end].map((time) => `${time.toFixed(digits)} s`);
  const axis = (first.padEnd((buckets - middle.length) >> 1) + middle).padEnd(buckets - last.length) + last;
  return [
    style.dim(row(by, axis, "CPU")),
    ...lanes.filter((lane) => !rest.has(lane)).map((lane) => laneRow(lane, labelOf(lane.name, lane.tid ?? lane.pid))),
    ...(rest.size > 0 ? [laneRow({ running, queued, asleep }, `${rest.size} more (--limit)`)] : []),
    ...(phases.length > 1 ? [style.dim(row("phase", ruler.join("")))] : []),
  ];
}

function labelOf(name: string, id: number): string {
  const number = id < 0 ? "" : ` ${id}`;
  return printable(name).slice(0, LABEL_WIDTH - 1 - number.length) + number;
}

function cell(running: number, queued: number, asleep: number, style: Style): string {
  if (queued > running && queued >= asleep) return style.yellow(QUEUED);
  if (running < LEAST_BAR && asleep > 0) return style.dim(ASLEEP);
  return running > 0 ? style.green(BARS[Math.min(Math.floor(running * BARS.length), BARS.length - 1)]) : " ";
}

/** A row's figures, what it is about, and the options that select it. */
type Row = [figures: string[], about: (room: number) => string, options: string];

function tables({ phases, bursts, waits, hasWaits, lanes }: Timeline, style: Style): string[][] {
  const hasSeveralNames = new Set(lanes.map(({ name }) => name)).size > 1;
  const about = (comm: string | null, text: (room: number) => string) => (room: number) => {
    const prefix = hasSeveralNames && comm !== null ? `${printable(comm)}: ` : "";
    return prefix + text(room - prefix.length);
  };
  const options = ({ time, tid }: Span & InThread): string =>
    `--time ${time}${tid >= 0 && lanes.length > 1 ? ` --tid ${tid}` : ""}`;
  const load = (row: Span & { running: number }): string =>
    `${Math.round(row.running / (1e7 * (row.end - row.start)))}%`;
  const phaseRows = phases.map(
    (phase, at): Row => [
      [PHASE_NAMES[at], lengthOf(phase), load(phase)],
      about(phase.comm, (room) => leadersText(phase, room)),
      `--time ${phase.time}`,
    ],
  );
  const burstRows = bursts.map(
    (burst): Row => [[lengthOf(burst)], about(burst.comm, (room) => leadersText(burst, room)), options(burst)],
  );
  const waitRows = waits.map((wait): Row => {
    const how = [wait.syscall, wait.idle && "idle"].filter(Boolean).join(", ");
    const suffix = how && ` (${printable(how)})`;
    const text = (room: number): string =>
      shortName(wait.function ?? "unknown", Math.max(room - suffix.length, 8)) + suffix;
    return [[lengthOf(wait)], hasWaits ? about(wait.comm, text) : () => printable(wait.comm), options(wait)];
  });
  return [
    listing(["phase", "length", "CPU"], "mostly in", phaseRows, style),
    listing(["length"], "longest bursts", burstRows, style),
    listing(["length"], hasWaits ? "longest waits" : "longest times without a sample", waitRows, style),
  ];
}

/** `parse 98% → memchr 40%`. The first is what sets the samples apart, and the second what is hottest. */
function leadersText({ function: leader, hottest }: Leaders, room: number): string {
  const shown = [leader, hottest?.function === leader?.function ? null : hottest].filter((each) => each !== null);
  const textOf = (parts: typeof shown, width: number): string =>
    parts.map((part) => `${shortName(part.function, width)} ${Math.round(100 * part.share)}%`).join(" → ");
  if (shown.length === 0) return "nothing ran";
  if (!leader) return `many functions → ${textOf(shown, Math.max(room - "many functions →  100%".length, 8))}`;
  const whole = textOf(shown, Number.POSITIVE_INFINITY);
  return whole.length <= room ? whole : textOf(shown.slice(0, 1), Math.max(room - " 100%".length, 8));
}

function listing(headings: string[], title: string, rows: Row[], style: Style): string[] {
  if (rows.length === 0) return [];
  const widest = (texts: string[]): number => Math.max(...texts.map(({ length }) => length)) + 2;
  const taken = headings.reduce((sum, text, at) => sum + widest([text, ...rows.map(([figures]) => figures[at])]), 0);
  const room = style.width - taken - widest(rows.map(([, , options]) => options));
  return table([
    [...headings.map((text) => ({ text, right: true })), { text: title }].map(
      (heading): Cell => ({ ...heading, paint: style.dim }),
    ),
    ...rows.map(([figures, about, options]) => [
      ...figures.map((text) => ({ text, right: true })),
      { text: about(room) },
      { text: options, paint: style.cyan },
    ]),
  ]);
}
