import { hostname } from "node:os";
import { CallGraph } from "../../../binary/code/call-graph.ts";
import type { ModuleCode } from "../../../binary/code/module-code.ts";
import { Program } from "../../../binary/frames.ts";
import type { Module } from "../../../binary/module.ts";
import { hex } from "../../../util/address.ts";
import { lazy, remember } from "../../../util/memo.ts";
import { NO_STACK } from "../../capture/stacks.ts";
import type { Workspace } from "../../workspace.ts";
import type { PrintedFrame } from "../printed.ts";
import { Candidate, printedAddress } from "./candidate.ts";
import type { Collector } from "./collector.ts";
import { clusters, type Fit, fitLines, verdictOf } from "./fit.ts";
import type { TextModules } from "./modules.ts";
import { biasByCalls } from "./nameless.ts";

/** One mapping of a binary that is believed to be the one that ran. */
export interface PlacedMapping {
  module: Module;
  candidate: Candidate;
  /** A printed address minus its file offset. */
  bias: number;
}

interface Trial {
  module: Module;
  candidate: Candidate;
  fits: Fit[];
}

export const sameAddress = (a: PrintedFrame, b: PrintedFrame): boolean =>
  a.hasAddress && b.hasAddress && a.low === b.low && a.high === b.high;

/** A frame that our own repair put into an export. It keeps its mark, and is not checked again. */
export const wasAdded = ({ symbol }: PrintedFrame): boolean =>
  !!symbol?.endsWith("]") && /\s\[(?:inferred|joined|tail-call)\]$/.test(symbol.slice(-12));

/**
 * Finds where each printed line lies in its binary. Text has no build ids, and its paths exist on every machine, so a
 * binary is used only as far as the printed names and the code agree.
 */
export class Placement {
  readonly places: PlacedMapping[] = [];
  private readonly byLine = new Map<PrintedFrame, PlacedMapping | undefined>();

  constructor(
    private readonly workspace: Workspace,
    private readonly collector: Collector,
    private readonly modules: TextModules,
    exes: string[],
  ) {
    const trials = this.tryBinaries();
    const standings = trials.map(({ fits }) => fits.map(verdictOf));
    const isRefuted = standings.map((all) => all.includes("refuted") && !all.includes("confirmed"));
    const sameMachine = workspace.capture.info.hostname === hostname() || standings.flat().includes("confirmed");
    trials.forEach((trial, index) => {
      const isVouchedFor = trial.module.mapping !== undefined || (sameMachine && !isRefuted.includes(true));
      if (isRefuted[index]) this.reject(trial);
      else this.accept(trial, isVouchedFor || !workspace.sites.binaries.isUnproven(trial.module));
    });
    for (const path of exes) this.placeNameless(modules.ofUser(path, false));
  }

  of(line: PrintedFrame): PlacedMapping | undefined {
    if (line.module !== undefined || !line.hasAddress) return this.byLine.get(line);
    return remember(this.byLine, line, () => this.search(line));
  }

  /** The code that a line points into, with the link-time address. */
  codeAt(line: PrintedFrame): { code: ModuleCode; address: number } | undefined {
    const place = this.of(line);
    const address = place?.candidate.addressOf(line, place.bias);
    return place && address !== undefined ? { code: place.candidate.code, address } : undefined;
  }

  /** Of all the binaries together, since it is needed before it is known which program has which. */
  readonly graph = lazy((): CallGraph => {
    const everything = new Program();
    for (const module of new Set(this.places.map(({ module }) => module))) {
      this.workspace.capture.frames.addImage(module, everything);
    }
    return new CallGraph(everything, this.workspace.sites.binaries);
  });

  private tryBinaries(): Trial[] {
    const { sites, capture } = this.workspace;
    // One-line samples have no callers to check, and their printed names will do.
    if (capture.info.events.every(({ userStacks }) => userStacks === "none")) return [];
    const byModule = new Map<Module, PrintedFrame[]>();
    for (const line of this.collector.lines.all) {
      if (!line.hasAddress || line.module === undefined || this.modules.isKernel(line) || wasAdded(line)) continue;
      remember(byModule, this.modules.ofUser(line.module, line.symbol === undefined), () => []).push(line);
    }
    // With mapping lines but no dso field, a line may be in any module.
    const hasBareLines = this.collector.lines.all.some((line) => line.symbol && line.module === undefined);
    for (const module of hasBareLines ? capture.modules : []) if (module.mapping) remember(byModule, module, () => []);
    const callers = this.callerLines();
    return [...byModule].flatMap(([module, lines]) => {
      const { code } = sites.binaries.of(module);
      if (!code) return [];
      const candidate = new Candidate(code);
      const mapped = [...(this.collector.biases.get(module.path) ?? [])];
      return { module, candidate, fits: fitLines(candidate, lines, callers, mapped) };
    });
  }

  /** The lines that stand above another user frame somewhere, and so should be return addresses. */
  private readonly callerLines = lazy((): Set<PrintedFrame> => {
    const { stacks, lines } = this.collector;
    const callers = new Set<PrintedFrame>();
    for (let stack = 0; stack < stacks.size; stack++) {
      const parent = stacks.parent(stack);
      if (parent === NO_STACK || stacks.frame(stack) <= 0 || stacks.frame(parent) <= 0) continue;
      const [lower, upper] = [lines.get(stacks.frame(stack)), lines.get(stacks.frame(parent))];
      if (!sameAddress(lower, upper) && !this.modules.isKernel(lower)) callers.add(upper);
    }
    return callers;
  });

  private accept({ module, candidate, fits }: Trial, isVouchedFor: boolean): void {
    if (fits.length === 0) this.places.push({ module, candidate, bias: 0 });
    for (const fit of fits) {
      const standing = verdictOf(fit);
      const isBelieved =
        standing === "confirmed" || (standing === "possible" && (isVouchedFor || fit.lines[0].derived === "name"));
      if (!isBelieved || Number.isNaN(fit.bias)) continue;
      const place = { module, candidate, bias: fit.bias };
      this.places.push(place);
      for (const line of fit.lines) this.byLine.set(line, place);
      for (const line of fit.contradicted) this.byLine.delete(line);
    }
  }

  private placeNameless(module: Module): void {
    const { code } = this.workspace.sites.binaries.of(module);
    const isBare = (line: PrintedFrame): boolean =>
      line.hasAddress && !line.symbol && !line.module && !this.modules.isKernel(line) && !this.byLine.get(line);
    const bare = this.collector.lines.all.filter(isBare);
    if (!code || bare.length === 0) return;
    const candidate = new Candidate(code);
    for (const cluster of clusters(bare, candidate.span)) {
      const bias = biasByCalls(
        candidate,
        cluster.filter((line) => this.callerLines().has(line)),
      );
      if (bias === undefined) continue;
      const place = { module, candidate, bias };
      this.places.push(place);
      for (const line of cluster) if (code.isCode(candidate.addressOf(line, bias) ?? -1)) this.byLine.set(line, place);
    }
  }

  private reject({ module, fits }: Trial): void {
    const line = fits.flatMap(({ contradicted }) => contradicted).at(0);
    const reason = line
      ? `the text has ${line.symbol} ${line.derived ? `with an offset of ${line.symbolOffset}` : `at ${hex(printedAddress(line))}`}, and this file does not`
      : "the text's return addresses follow no calls in it";
    this.workspace.sites.binaries.reject(module, reason);
  }

  /** perf prints `(inlined)` in place of the module, even for a real function that has a second name. */
  private search(line: PrintedFrame): PlacedMapping | undefined {
    if (line.symbol === undefined || wasAdded(line)) return undefined;
    const scores = this.places.map(({ candidate, bias }) => {
      const address = candidate.addressOf(line, bias);
      if (address === undefined || !candidate.code.isCode(address)) return 0;
      const agreement = candidate.agreement(line, bias);
      const agrees = agreement === "exact" || agreement === "named";
      if (!agrees && (agreement === "contradicts" || line.symbolOffset !== undefined)) return 0;
      return 2 * Number(candidate.hasNameOf(line, bias)) + Number(agrees);
    });
    const best = scores.reduce((a, b) => Math.max(a, b), 0);
    return best > 0 && scores.indexOf(best) === scores.lastIndexOf(best)
      ? this.places[scores.indexOf(best)]
      : undefined;
  }
}
