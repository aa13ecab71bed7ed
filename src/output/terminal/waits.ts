/** `top --by wait`: each place's figures, and under them its callers and who woke it. */

import { isUnnamed } from "../../query/counted-stacks.ts";
import type { ThreadRow, WaitTotals } from "../../query/thread-times.ts";
import type { WaitSite, WaitStack } from "../../query/wait-sites.ts";
import { isSystemFrame } from "../../query/wait-stacks.ts";
import { grouped, percent, printable } from "../../util/text.ts";
import { ENDINGS } from "../export/wait-words.ts";
import { amountIn, moduleLabel, namedTable, prose } from "./figures.ts";
import type { Style } from "./style.ts";

export interface WaitView {
  limit: number;
  /** Show every frame of each stack, with its verdict. */
  stacks?: boolean;
}

/** Of a row's time, and of all the time in its table. Less gets no lines of its own. */
const [LEAST_PART, LEAST_ROW] = [0.05, 0.01];
const [MOST_PARTS, MOST_DETAILED_ROWS, MOST_IDLE_ROWS, CHAIN_LINES] = [3, 5, 5, 3];
const INDENT = "    ";

const STATES = [
  ["running", "running"],
  ["runnable", "queued"],
  ["blocked", "asleep"],
  ["unknown", "unknown"],
] as const;

/** The columns of `top --by thread` that these rows have figures for, each with its heading. */
export function statesIn(threads: readonly ThreadRow[] = []): (typeof STATES)[number][] {
  return STATES.filter(([state]) => threads.some((row) => (state === "unknown" ? row.unknown : row.life)));
}

export function wallSplit({ blocked, runnable = 0, running = 0 }: WaitTotals): string {
  return `${amountIn("ns", running)} running, ${amountIn("ns", runnable)} waiting for a CPU, ${amountIn("ns", blocked)} asleep`;
}

export function renderWaiting(
  { wallNs, cpuNs }: { wallNs: number; cpuNs: number },
  command: string,
  style: Style,
): string {
  const text = `It mostly waited, asleep or for a CPU, and ran ${amountIn("ns", cpuNs)} of ${amountIn("ns", wallNs)}. For more:`;
  return `${[...prose(text, style).map(style.bold), `  ${style.cyan(printable(command))}`].join("\n")}\n`;
}

export function waitBlocks(sites: WaitSite[], view: WaitView, style: Style): string[][] {
  const [busy, idle] = [sites.filter((site) => !site.idle), sites.filter((site) => site.idle)];
  const section = (title: string, all: WaitSite[], limit: number): string[] =>
    all.length === 0 ? [] : [style.bold(title), ...tableOf(all, { ...view, limit }, style)];
  const sumOf = (field: "total" | "estimated"): number => sites.reduce((sum, site) => sum + site[field], 0);
  const isThinned = sumOf("estimated") > LEAST_ROW * sumOf("total");
  const thinning = `Switches came too fast to sample each, so ${percent(sumOf("estimated"), sumOf("total"))} of the time is placed like the waits that were sampled.`;
  return [
    section("Waits that hold work up", busy, view.limit),
    section(
      "Idle: waiting for work, or for others to end",
      idle,
      busy.length > 0 && !view.stacks ? Math.min(view.limit, MOST_IDLE_ROWS) : view.limit,
    ),
    isThinned ? prose(thinning, style).map(style.dim) : [],
  ];
}

function tableOf(all: WaitSite[], view: WaitView, style: Style): string[] {
  const sites = all.slice(0, view.limit);
  const whole = all.reduce((sum, { total }) => sum + total, 0);
  const rows = sites.map(({ total, count, longest, function: name, syscall }) => ({
    figures: [
      { text: amountIn("ns", total), paint: style.bold },
      { text: grouped(count) },
      { text: longest === null ? "" : amountIn("ns", longest) },
    ],
    name,
    where: syscall ?? "",
  }));
  const [heading, ...lines] = namedTable(["total", "count", "longest", "function", "system call"], rows, style);
  const isDetailed = (at: number): boolean =>
    view.stacks || (at < MOST_DETAILED_ROWS && sites[at].total >= LEAST_ROW * whole);
  return [
    heading,
    ...lines.flatMap((line, at) => [line, ...(isDetailed(at) ? detailsOf(sites[at], view, style) : [])]),
    ...(sites.length < all.length ? [style.dim(`${grouped(all.length - sites.length)} more with --limit.`)] : []),
  ];
}

function mainParts<T extends { total: number }>(parts: T[], whole: number): T[] {
  return parts.slice(0, MOST_PARTS).filter(({ total }, at) => at === 0 || total >= LEAST_PART * whole);
}

function detailsOf(site: WaitSite, view: WaitView, style: Style): string[] {
  const shareOf = (part: number, whole: number): string => (part < 0.995 * whole ? `${percent(part, whole)} ` : "");
  const linesOf = (lead: string, stack: WaitStack | undefined, name: string, indent: string): string[] => {
    if (view.stacks && stack?.frames.length) {
      const frames = stack.frames.map(
        (frame) => `${indent}  ${printable(frame.function)}  ${style.dim(printable(moduleLabel(frame.module)))}`,
      );
      return [`${indent}${printable(lead)} (${stack.verdict} stack)`, ...frames];
    }
    const text = [lead, ...callersIn(stack, name)].join(" ← ");
    const lines = prose(text, { ...style, width: style.width - indent.length - 4 });
    const cut =
      lines.length > CHAIN_LINES ? [...lines.slice(0, CHAIN_LINES - 1), `${lines[CHAIN_LINES - 1]} …`] : lines;
    return cut.map((line, at) => style.dim(`${indent}${at > 0 ? "  " : ""}${line}`));
  };
  const stacks = view.stacks ? site.stacks : withoutLibraryVariants(site);
  return mainParts(stacks, site.total).flatMap((stack) => {
    const wakers = mainParts(stack.wakers, stack.total).filter(
      ({ kind }, at, all) => kind !== "unknown" || all.length > 1 || at > 0,
    );
    return [
      ...(stack.frames.length > 0
        ? linesOf(`${shareOf(stack.total, site.total)}in ${site.function}`, stack, site.function, INDENT)
        : []),
      ...wakers.flatMap(({ kind, function: name, comm, total, stacks: own }) => {
        if (kind !== "thread")
          return linesOf(shareOf(total, stack.total) + ENDINGS[kind], undefined, name, `${INDENT}  `);
        return mainParts(own, stack.total).flatMap((part) =>
          linesOf(`${shareOf(part.total, stack.total)}woken by ${comm}: ${name}`, part, name, `${INDENT}  `),
        );
      }),
    ];
  });
}

/** The named callers of a function, once for each recursion, without the system's or an interpreter's. */
function callersIn(stack: WaitStack | undefined, name: string): string[] {
  const frames = stack?.frames ?? [];
  const own = frames.findIndex((frame) => frame.function === name);
  const callers = frames
    .slice(own + 1)
    .filter((frame) => !isUnnamed(frame) && !isSystemFrame(frame) && (frame.interpreted || !frames[own]?.interpreted));
  return [...new Set(callers.map((frame) => frame.function))];
}

/** Stacks that would be printed alike count as one. */
function withoutLibraryVariants({ stacks, function: name }: WaitSite): WaitSite["stacks"] {
  const merged = <T extends { total: number }>(
    rows: T[],
    keyOf: (row: T) => string,
    join: (a: T, b: T) => Partial<T>,
  ): T[] => {
    const byKey = new Map<string, T>();
    for (const row of rows) {
      const first = byKey.get(keyOf(row));
      byKey.set(keyOf(row), first ? { ...first, ...join(first, row), total: first.total + row.total } : row);
    }
    return [...byKey.values()].sort((a, b) => b.total - a.total);
  };
  return merged(
    stacks,
    (stack) => `${callersIn(stack, name)}`,
    (a, b) => ({ wakers: [...a.wakers, ...b.wakers] }),
  ).map((stack) => ({
    ...stack,
    wakers: merged(
      stack.wakers,
      (waker) => `${waker.comm} ${waker.function}`,
      (a, b) => ({ stacks: [...a.stacks, ...b.stacks] }),
    ).map((waker) => ({
      ...waker,
      stacks: merged(
        waker.stacks,
        (own) => `${callersIn(own, waker.function)}`,
        () => ({}),
      ),
    })),
  }));
}
