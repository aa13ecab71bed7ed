/** Ties the addresses printed for one module to its binary, and finds out whether it is that binary at all. */
import type { PrintedFrame } from "../printed.ts";
import { type Candidate, printedAddress } from "./candidate.ts";

/** Lines that are close enough to lie in one mapping, and how the best bias for them fares. */
export interface Fit {
  lines: PrintedFrame[];
  bias: number;
  exact: number;
  named: number;
  contradicted: PrintedFrame[];
  /** Callers that come straight after a call, and those that do not. */
  afterCall: number;
  notAfterCall: number;
  /** Lines that the bias puts outside the file. */
  outside: number;
  /** The bias was worked out from names, so that their agreeing shows little. */
  derived: boolean;
}

/** `possible`: nothing speaks against the binary, and nothing for it. */
export type FitVerdict = "confirmed" | "possible" | "refuted";

const TRIAL_LINES = 48;
const SOURCE_LINES = 4;
/** perf misnames the odd address, for instance between functions. */
const TOLERATED_SHARE = 0.02;
/** With so many lines at their printed places, more of the callers may be junk that the walk picked up. */
const MANY_LINES = 8;

export function fitLines(
  candidate: Candidate,
  lines: PrintedFrame[],
  callers: ReadonlySet<PrintedFrame>,
  mapped: number[],
): Fit[] {
  // Recent versions print file offsets; older ones run-time addresses, which are link-time ones unless relocated.
  const stated = [0, ...candidate.segments.map(({ address, offset }) => address - offset), ...mapped];
  const [fromNames, printed] = [lines.filter(({ derived }) => derived), lines.filter(({ derived }) => !derived)];
  const fits = clusters(printed, candidate.span).map((cluster): Fit => {
    const trial = spread(cluster, TRIAL_LINES);
    const shown = trial.flatMap((line) =>
      line.moduleOffset === undefined ? [] : printedAddress(line) - line.moduleOffset,
    );
    const inFile = [...stated, ...shown].filter((bias) =>
      trial.some((line) => candidate.addressOf(line, bias) !== undefined),
    );
    const named = cluster.filter((line) => line.symbol !== undefined && !line.inlined);
    const derived = inFile.length > 0 ? [] : spread(named, SOURCE_LINES).flatMap((line) => candidate.biasesFor(line));
    const fits = [...new Set([...inFile, ...derived])].map((bias) => measure(candidate, trial, callers, bias));
    const [best, next] = fits.sort((a, b) => score(b) - score(a));
    const isAmbiguous = next !== undefined && score(next) === score(best) && best.exact + best.named > 0;
    const bias = best && !(isAmbiguous && derived.length > 0) ? best.bias : Number.NaN;
    const fit = measure(candidate, cluster, callers, bias);
    // With several biases that fit, none is known, but neither is the binary wrong.
    return { ...fit, derived: derived.length > 0, contradicted: best && Number.isNaN(bias) ? [] : fit.contradicted };
  });
  return fromNames.length > 0 ? [...fits, measure(candidate, fromNames, callers, 0)] : fits;
}

export function verdictOf(fit: Fit): FitVerdict {
  const { exact, named, afterCall, notAfterCall, derived } = fit;
  if (fit.lines[0].derived) return verdictByCalls(fit);
  if (fit.contradicted.length > TOLERATED_SHARE * (exact + named)) return "refuted";
  // If the file was rebuilt before perf printed the text, the names agree with it and only the calls do not.
  if (notAfterCall >= 3 && notAfterCall > (exact >= MANY_LINES ? 3 : 1) * afterCall) return "refuted";
  const callsAgree = afterCall > 2 * notAfterCall && afterCall + named >= 2;
  return exact > 0 || callsAgree || (named > 1 && !derived && notAfterCall === 0) ? "confirmed" : "possible";
}

/** Where the addresses came from this very file's symbols, only the calls before them can tell. */
function verdictByCalls({ lines, contradicted, afterCall, notAfterCall }: Fit): FitVerdict {
  if (lines.every(({ derived }) => derived === "name")) return "possible";
  if (contradicted.length + notAfterCall > afterCall / 4) return "refuted";
  return afterCall > 0 ? "confirmed" : "possible";
}

function score(fit: Fit): number {
  return 4 * fit.exact + fit.named + fit.afterCall - fit.notAfterCall - fit.outside - 4 * fit.contradicted.length;
}

function measure(candidate: Candidate, lines: PrintedFrame[], callers: ReadonlySet<PrintedFrame>, bias: number): Fit {
  const counts = { exact: 0, named: 0, afterCall: 0, notAfterCall: 0, outside: 0 };
  const contradicted: PrintedFrame[] = [];
  for (const line of lines) {
    const agreement = candidate.agreement(line, bias);
    if (agreement === "contradicts") contradicted.push(line);
    else if (agreement !== "silent") counts[agreement]++;
    const address = candidate.addressOf(line, bias);
    if (address === undefined) counts.outside++;
    if (!callers.has(line)) continue;
    const { code } = candidate;
    if (address === undefined || !code.isCode(address)) counts.notAfterCall += Number(candidate.isPadding(line, bias));
    else if (code.callEndingAt(address) || (!line.derived && code.callEndingAt(address + 1))) counts.afterCall++;
    // A derailed walk often picks up pointers to functions and to constants.
    else if ((code.routineAt(address)?.start ?? address) !== address) counts.notAfterCall++;
  }
  return { lines, bias, ...counts, contradicted, derived: false };
}

/** Each process loads a library at another address, far from the others. */
export function clusters(lines: PrintedFrame[], span: number): PrintedFrame[][] {
  const groups: PrintedFrame[][] = [];
  let last = Number.NEGATIVE_INFINITY;
  for (const line of lines.toSorted((a, b) => printedAddress(a) - printedAddress(b))) {
    if (printedAddress(line) - last > span) groups.push([]);
    groups[groups.length - 1].push(line);
    last = printedAddress(line);
  }
  return groups;
}

function spread<T>(items: T[], count: number): T[] {
  const step = Math.ceil(items.length / count);
  return items.filter((_, index) => index % step === 0);
}
