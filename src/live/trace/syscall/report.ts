import { basename } from "node:path";
import { type Style, wrap } from "../../../output/terminal/style.ts";
import type { Frame } from "../../../query/samples.ts";
import { remember } from "../../../util/memo.ts";
import { counted, printable, printableJson } from "../../../util/text.ts";
import { errnoMeaning, errnoName } from "../kernel/errno.ts";
import { shownLine } from "../source-text.ts";
import { callNumbers, headline, shownCall } from "../why/values.ts";
import { type DescribedCall, type DescribedStep, describeCall, type KernelPlace } from "./described.ts";
import type { Answer, ExplainedCall, Inquiry } from "./inquiry.ts";

interface Group {
  first: DescribedCall;
  calls: ExplainedCall[];
}

const [MAX_FRAMES, MAX_EXAMPLES, MAX_CANDIDATES] = [12, 3, 5];

export function dryRunOf({ syscall, probes, plan }: Inquiry, asJson: boolean): string {
  const definitions = probes.map(
    ({ type, event, places, fields }) => `${type}:stackproof/${event} ${places[0]} ${fields}`,
  );
  if (asJson) {
    const functions = [...plan.returns].map(({ name }) => name);
    return `${printableJson({ syscall: syscall.name, probes: probes.length, limited: plan.isCut, functions, definitions })}\n`;
  }
  const parts = `on the returns of ${counted(plan.returns.size, "function")}, and around ${counted(plan.sites.size, "call")}`;
  const limited = plan.isCut ? "; --max-probes left out others" : "";
  return `${definitions.join("\n")}\n\n${counted(probes.length, "kernel probe")} would be set, ${parts}${limited}\n`;
}

function shownResult(ret: number): string {
  return ret < 0 ? [ret, errnoName(ret) ?? []].flat().join(" ") : String(ret);
}

function shownPlace({ file, line, inlined }: KernelPlace): string {
  const within = inlined ? ` in ${inlined.map(printable).join(" < ")} (inlined)` : "";
  return file && line ? shownLine({ file, line }) + within : "";
}

function shownFrame({ symbol, module, address, file, line, inlined }: Frame): [name: string, place: string] {
  const place = file && line ? shownLine({ file, line }) : printable(basename(module ?? ""));
  return [printable(symbol ?? address ?? "?"), inlined ? `${place} (inlined)` : place];
}

export class SyscallReport {
  constructor(
    private readonly inquiry: Inquiry,
    private readonly style: Style,
  ) {}

  /** Calls are alike when they failed in the same way, from the same place in the program. */
  render({ matching, total }: Answer, limit: number): string {
    const { syscall, question, lines } = this.inquiry;
    const groups = new Map<string, Group>();
    for (const call of matching) {
      const first = describeCall(call, this.inquiry);
      const stack = first.stack?.map(({ symbol, module, line }) => [symbol, module, line]);
      const key = JSON.stringify({ ...first, call: 0, tid: 0, args: 0, stack });
      remember(groups, key, () => ({ first, calls: [] })).calls.push(call);
    }
    const hidden = [...groups.values()].slice(limit).flatMap(({ calls }) => calls);
    const lacksLines = !lines.isAvailable && matching.some(({ explanation }) => explanation);
    const blocks = [
      [this.style.bold(headline(syscall.name, matching.length, total, question.when ?? "ret < 0"))],
      ...[...groups.values()].slice(0, limit).map((group) => this.group(group)),
      hidden.length ? [`... and ${counted(hidden.length, "more call")}; --limit or --json shows them`] : [],
      lacksLines
        ? this.note("with the kernel's debug package, or --vmlinux, this shows lines and inlined functions")
        : [],
    ];
    return `${blocks.flatMap((block) => (block.length ? block.map((line) => line.trimEnd()).join("\n") : [])).join("\n\n")}\n`;
  }

  private group({ first, calls }: Group): string[] {
    const { style } = this;
    const { syscall } = this.inquiry;
    const meaning = typeof first.ret === "number" && first.ret < 0 ? errnoMeaning(first.ret) : undefined;
    const outcome = first.ret === null ? "did not return" : `returned ${shownResult(Number(first.ret))}`;
    const examples = new Set(calls.filter(({ start }) => start === "seen").map((call) => shownCall(call, syscall)));
    const threads = new Set(calls.map(({ tid }) => tid));
    const where = threads.size === 1 ? `thread ${first.tid}` : counted(threads.size, "thread");
    return [
      `${style.yellow(callNumbers(calls))}: ${style.bold(`${syscall.name} ${outcome}`)}${meaning ? ` (${meaning})` : ""} ${style.dim(`in ${where}`)}`,
      ...[...examples].slice(0, MAX_EXAMPLES).map((example) => `  ${example}`),
      ...(examples.size > MAX_EXAMPLES ? [`  ... and ${examples.size - MAX_EXAMPLES} more with other arguments`] : []),
      ...this.steps("the error came back through", first.path, true),
      ...this.steps(`${first.path[0]?.function} failed because of`, first.because ?? [], false),
      ...this.notes(first, calls[0]).flatMap((note) => this.note(note, "  ")),
      ...this.userStack(first),
    ];
  }

  private steps(title: string, steps: DescribedStep[], isPath: boolean): string[] {
    const rows = steps.flatMap((step, at) => {
      const { function: name, module, ret, candidates = [], uncertain } = step;
      const remarks = [
        isPath ? "" : `returned ${shownResult(ret)}`,
        shownPlace(step),
        isPath && at === 0 ? this.style.red("<- first returned here") : "",
        uncertain ? this.style.yellow("(may have had it from elsewhere)") : "",
      ];
      const shownName = printable(name ?? "(a call through a pointer)") + (module ? ` [${printable(module)}]` : "");
      const others = candidates
        .slice(0, MAX_CANDIDATES)
        .map((place, at) => ["", `${at ? "or" : "at"} ${place ? shownPlace(place) : "elsewhere"}`]);
      const more = candidates.length - others.length;
      return [[shownName, remarks.filter(Boolean).join("  ")], ...others, ...(more ? [["", `or ${more} more`]] : [])];
    });
    return this.table(title, rows);
  }

  private notes({ stoppedBy, incomplete, unprobed, ret }: DescribedCall, { explanation }: ExplainedCall): string[] {
    if (stoppedBy) {
      const signal = ret === null ? ", and raised SIGSYS" : "";
      return [
        `a seccomp filter stopped the call before it began${signal}; no capability or kernel setting overrides that`,
      ];
    }
    if (incomplete === "start-unseen") return ["it began before the probes were set, or a debugger answered it"];
    if (incomplete) return ["the kernel could not walk its stack at some probes, so the true origin may lie deeper"];
    if (!unprobed) return [];
    const names = unprobed.map((name) => printable(name ?? "a call through a pointer")).join(", ");
    const deepest = explanation?.path.find((step) => step.routine)?.routine?.symbol.name;
    return [`the true origin may lie in what had no probe: ${names}; to look there, add --follow ${deepest}`];
  }

  private userStack({ stack = [], stackVerdict }: DescribedCall): string[] {
    const rows = stack.slice(0, MAX_FRAMES).map(shownFrame);
    if (stack.length > MAX_FRAMES) rows.push([`... ${counted(stack.length - MAX_FRAMES, "more frame")}`, ""]);
    const isSound = stackVerdict === "whole" || stackVerdict === "plausible";
    return this.table(isSound ? "called from" : `called from (a ${stackVerdict} stack)`, rows);
  }

  private table(title: string, rows: string[][]): string[] {
    const width = Math.max(...rows.map(([name]) => name.length));
    const lines = rows.map(([name, rest]) => `    ${name.padEnd(width)}  ${rest}`);
    return rows.length ? [`  ${this.style.cyan(`${title}:`)}`, ...lines] : [];
  }

  private note(text: string, indent = ""): string[] {
    const lines = wrap(text, this.style.width - indent.length - "note: ".length);
    return lines.map((line, at) => `${indent}${at ? "     " : `${this.style.cyan("note")}:`} ${line}`);
  }
}
