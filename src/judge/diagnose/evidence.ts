/** The evidence for each frame, in words. */

import type { Arch } from "../../binary/arch/arch.ts";
import { FrameState } from "../../binary/code/frame-state.ts";
import type { JitSite } from "../../binary/code/jit/jit-sites.ts";
import { type Site, SiteKind } from "../../binary/code/sites.ts";
import { type Row, type Rule, RuleKind, ruleFor } from "../../binary/formats/rules/row.ts";
import type { FrameId } from "../../binary/frames.ts";
import { displayName } from "../../binary/symbolize/names.ts";
import { ChainMarker } from "../../import/records.ts";
import { Evidence, isVague, Link, Origin } from "../../profile/verdicts.ts";
import { counted } from "../../util/text.ts";
import type { Results } from "../results.ts";
import type { Judgement } from "../verify/judgement.ts";
import { kernelCallee, kernelConclusionAt, kernelRule } from "./kernel-evidence.ts";

/** What the machine code says of a frame, whichever stack it is in. */
export interface FrameFacts {
  /** The unwind row at the address. */
  rule?: string;
  /** What the frame pointer holds there. */
  framePointer?: string;
}

type Binaries = Pick<Results, "sites" | "names">;

const LONGEST_INSTRUCTION = 15;

export function frameFacts({ sites }: Binaries, frame: FrameId): FrameFacts {
  const site = sites.of(frame);
  if (site.kind === SiteKind.Kernel) return { rule: kernelRule(sites, frame) };
  const arch = site.isJunk ? undefined : site.jit ? site.jit.body?.arch : site.code?.arch;
  if (!arch) return {};
  const { row, state } = site.jit ?? site;
  return { rule: row && describeRow(row, arch), framePointer: describeState(state, arch.registerNames[arch.fp]) };
}

/** For a caller, the call that its return address follows. */
export function instructionAt(binaries: Binaries, frame: FrameId): string | undefined {
  const site = binaries.sites.of(frame);
  if (site.kind === SiteKind.Kernel) return kernelCallee(binaries.sites, frame);
  if (site.isJunk) return undefined;
  if (site.jit) return jitInstruction(site.jit);
  const text = site.call && site.code?.arch.format(site.code.range(site.call.start, LONGEST_INSTRUCTION));
  const callee = calledName(binaries, site);
  return text && (callee ? `${text} <${callee}>` : text);
}

function jitInstruction({ body, call }: JitSite): string | undefined {
  if (!body || !call) return undefined;
  const { arch, code } = body;
  return arch.format({ ...code, bytes: code.bytes.subarray(call.start - code.address), address: call.start });
}

/** The name of the function that a caller's call goes to, unless it goes through a pointer. */
export function calledName({ names }: Binaries, { code, call, image }: Site): string | undefined {
  if (!code || !call?.certain) return undefined;
  const slot = call.slot === undefined ? undefined : code.got.slot(call.slot);
  if (slot?.kind === "symbol") return displayName(slot.name);
  const target = slot?.address ?? call.target;
  const offset = target === undefined ? undefined : code.elf.offsetOfAddress(target);
  return offset === undefined ? undefined : names.symbolizer.symbol(image.module, offset)?.name;
}

export function whyJunk({ capture }: Results, site: Site): string {
  if (site.kind === SiteKind.Zero) return "too low to be mapped";
  if (site.code || site.jit) return "follows no call instruction";
  const address = capture.frames.offset(site.frame);
  return address < 0 && address >= ChainMarker.Lowest ? "a false context marker" : "not in any code";
}

const UNCHECKABLE: Partial<Record<SiteKind, string>> = {
  [SiteKind.Jit]: "JIT code whose instructions are not at hand",
  [SiteKind.BlindVdso]: "in the vdso, whose image was not saved",
  [SiteKind.Trampoline]: "in a page that the kernel provides",
  [SiteKind.MissingBinary]: "its binary was not found",
  [SiteKind.WrongBinary]: "the file at hand is not the binary that ran",
  [SiteKind.Foreign]: "code for an architecture that is not checked",
  [SiteKind.Unplaced]: "the text does not say where this is in a binary",
};

const BY_LINK: Partial<Record<Link, string>> = {
  [Link.Unchecked]: "follows a call; its callee cannot be checked",
  [Link.Unseen]: "follows a call; its callee's code is not at hand",
  [Link.Skipped]: "a true frame, but not the caller: its call leads to the inner frame only through others",
  [Link.Doubtful]: "follows a call, but is not the caller: at least one frame is missing between it and the inner one",
  [Link.Impossible]: "its call cannot lead to the inner frame, even by tail calls",
};

const BY_ORIGIN: Partial<Record<Origin, string>> = {
  [Origin.Inferred]: "added: the call graph leads from the outer frame to the inner one through this function",
  [Origin.Joined]:
    "added from another sample of this thread that has the same three frames at the same stack addresses",
  [Origin.TailCall]: "added: it jumped to the inner frame's function, and so was never on the stack",
};

/** Why a frame is, or is not, believed in this stack. */
export function conclusionAt(results: Results, stack: Judgement, at: number): string {
  if (at < stack.firstUser) return kernelConclusionAt(results, stack, at);
  const site = results.sites.of(stack.frames[at]);
  const link = stack.links[at - 1];
  if (site.isJunk) return at === stack.firstUser ? "sampled in no known mapping" : `false: ${whyJunk(results, site)}`;
  if (at >= stack.soundLength && (at > stack.soundLength || link !== Link.Impossible)) {
    if (results.sites.of(stack.frames[stack.soundLength - 1]).hasNoCaller)
      return "false: nothing lies beyond this root";
    return stack.causes.includes("cycle")
      ? "false: the walk is looping"
      : "not believed: the walk had derailed, so this may be stale data";
  }
  const root = at === stack.root ? "; a root" : "";
  const candidates = site.jit?.candidates ?? [];
  if (candidates.length > 0) return `one of ${counted(candidates.length, "function")} that held this address in turn`;
  if (isVague(stack.origins[at], stack.evidence[at]))
    return `${BY_ORIGIN[Origin.Inferred]}, though another call or path may too${root}`;
  if (site.jit?.read === "gap") return "stands for functions that could not be told from the runtime's memory";
  if (site.jit?.read === "likely") return "one of several callers that the sample cannot tell apart";
  if (site.jit?.read) return "read from the runtime's memory just after the sample, and it fits the stack copy";
  const known = BY_ORIGIN[stack.origins[at]] ?? (site.jit?.body ? undefined : UNCHECKABLE[site.kind]);
  if (known) return known + root;
  if (at === stack.firstUser) return `the sampled instruction${root}`;
  if (site.isSignalReturn) return "the signal trampoline, which a handler returns to without a call";
  if (site.isUncalled)
    return link === Link.Confirmed ? "interrupted by the runtime" : "false: follows no call instruction";
  if (!site.call && !site.jit?.call)
    return `${site.role ? "a return address that the runtime planted" : "interrupted by the signal"}${root}`;
  if (link === Link.Skipped && stack.evidence[at] !== Evidence.Confirmed) {
    return `its call leads to the inner frame through others, but it may have been read from stale data${root}`;
  }
  const how = stack.origins[at] === Origin.Unwound ? "unwound from its callee" : "its callee's frame names it";
  return (BY_LINK[link] ?? `${how}, and its call can lead there`) + root;
}

function describeState(state: FrameState, fp: string): string {
  return {
    [FrameState.Framed]: `${fp} points to this function's frame`,
    [FrameState.Untouched]: `no frame is set up, so ${fp} is still a caller's`,
    [FrameState.Reused]: `${fp} holds data`,
    [FrameState.Mixed]: `${fp} is saved and may hold data`,
    [FrameState.Unknown]: `no table or symbol tells what ${fp} holds`,
  }[state];
}

function describeRow(row: Row, { registerNames, fp }: Arch): string {
  const name = (register: number): string => registerNames[register] ?? `r${register}`;
  const signed = (value: number): string => (value < 0 ? `${value}` : `+${value}`);
  const place = (rule: Rule): string => {
    if (rule.kind === RuleKind.Undefined) return "undefined";
    if (rule.kind === RuleKind.Register) return `in ${name(rule.value)}`;
    if (rule.expression) return "by an expression";
    return `${rule.kind === RuleKind.Offset ? "at" : "="} CFA${signed(rule.value)}`;
  };
  const [returns, saved] = [ruleFor(row, row.returnRegister), ruleFor(row, fp)];
  return [
    row.cfaExpression ? "CFA by an expression" : `CFA = ${name(row.cfaRegister)}${signed(row.cfaOffset)}`,
    `return address ${returns ? place(returns) : `in ${name(row.returnRegister)}`}`,
    ...(saved ? [`${name(fp)} ${place(saved)}`] : []),
  ].join(", ");
}
