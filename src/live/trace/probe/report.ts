import { basename } from "node:path";
import type { Style } from "../../../output/terminal/style.ts";
import { type Address, hex } from "../../../util/address.ts";
import type { Warn } from "../../../util/errors.ts";
import { remember } from "../../../util/memo.ts";
import { counted, printable, printableJson } from "../../../util/text.ts";
import { SourceText, shownLine, shownPath } from "../source-text.ts";
import { type Definitions, definitionsOf, EventNames, FORMATS, type Format, whyUnprobeable } from "./definitions.ts";
import { fetchOf } from "./fetch.ts";
import { type Instance, isPart, isReadable, type ProbePoint, type Statement } from "./model.ts";
import type { Target } from "./target.ts";

interface Probe {
  point: ProbePoint;
  definitions: Definitions;
  /** Why it has none. */
  obstacle?: string;
}

export interface ProbedInstance {
  instance: Instance;
  /** Absent when a line was asked for, and for a part, which no call starts in. */
  entry?: Probe;
  /** One for each of the instance's statements. */
  statements: Probe[];
}

const SCHEMA_VERSION = 1;

/** Unoptimised code says where its parameters are only once it has stored them. */
function bestEntry({ entry, afterPrologue }: Instance): ProbePoint {
  const readable = (point: ProbePoint): number => point.parameters.filter(isReadable).length;
  const inMemory = afterPrologue?.parameters.every(({ place }) => !place || place.kind === "memory");
  return afterPrologue && inMemory && readable(afterPrologue) > readable(entry) ? afterPrologue : entry;
}

function kindOf(instance: Instance): "body" | "inlined" | "part" {
  return instance.inlined ? "inlined" : isPart(instance) ? "part" : "body";
}

/** Of the statements at an address, the one to name its probe after: the last that is the function's own. */
function namesake({ statements }: Instance, address: Address): Statement | undefined {
  const there = statements.filter((statement) => statement.address === address);
  return there.findLast(({ inlinedFunction }) => !inlinedFunction) ?? there.at(-1);
}

/** A kernel's macros and inlined helpers put many statements at one address, and there they share one definition. */
export function defineProbes(target: Target, instances: Instance[], withEntries: boolean): ProbedInstance[] {
  const names = new EventNames();
  const byAddress = new Map<Address, Definitions>();
  const probe = (point: ProbePoint, name: () => string): Probe => {
    const define = (): Definitions => definitionsOf(target, name(), point);
    const definitions = target.isKernel ? remember(byAddress, point.address, define) : define();
    return { point, definitions, obstacle: definitions.tracefs ? undefined : whyUnprobeable(target, point.address) };
  };
  const entryOf = (instance: Instance): Probe | undefined =>
    withEntries && !isPart(instance) ? probe(bestEntry(instance), () => names.next(instance.name)) : undefined;
  const nameOf = (instance: Instance, statement: Statement): string => {
    if (!target.isKernel) return names.next(instance.name, statement.line);
    const { line, file } = namesake(instance, statement.address) ?? statement;
    return names.next(instance.name, line, file);
  };
  return instances.map((instance) => ({
    instance,
    entry: entryOf(instance),
    statements: instance.statements.map((statement) => probe(statement, () => nameOf(instance, statement))),
  }));
}

function distinct(probes: (Probe | undefined)[]): Probe[] {
  return [...new Map(probes.flatMap((probe) => (probe ? [[probe.definitions, probe]] : []))).values()];
}

export function definitionLines(
  probed: ProbedInstance[],
  format: Format,
  withStatements: boolean,
  warn?: Warn,
): string[] {
  const probes = distinct(probed.flatMap(({ entry, statements }) => [entry, ...(withStatements ? statements : [])]));
  const missing = new Map<string | undefined, Probe[]>();
  for (const probe of probes) if (!probe.definitions[format]) remember(missing, probe.obstacle, () => []).push(probe);
  for (const [obstacle, { length }] of missing) {
    const reason = obstacle ? ` (${obstacle})` : "";
    warn?.(
      `${counted(length, "probe point")} cannot be defined for ${format}${reason}; leave out --format to see them`,
    );
  }
  return probes.flatMap(({ definitions }) => definitions[format] ?? []);
}

export function probesAsJson(target: Target, probed: ProbedInstance[]): string {
  const described = ({ point, definitions, obstacle }: Probe): object => ({
    address: hex(point.address),
    parameters: point.parameters.map(({ name, type, place }) => ({
      name,
      type: type.name,
      location: place ? fetchOf(place, target.registers) : null,
    })),
    definitions,
    unprobeable: obstacle,
  });
  const instances = probed.map(({ instance, entry, statements }) => ({
    kind: kindOf(instance),
    function: instance.name,
    symbol: instance.symbol,
    ...instance.declared,
    caller: instance.inlined && {
      function: instance.inlined.caller,
      ...instance.inlined.call,
      physicalFunction: instance.inlined.host,
    },
    entry: entry && described(entry),
    statements: instance.statements.map(({ file, line, inlinedFunction }, at) => ({
      file,
      line,
      inlinedFunction,
      ...described(statements[at]),
    })),
  }));
  return `${printableJson({ schemaVersion: SCHEMA_VERSION, binary: target.path, kernel: target.isKernel, module: target.module, instances })}\n`;
}

export class ProbeReport {
  private readonly source = new SourceText();

  constructor(
    private readonly target: Target,
    private readonly style: Style,
  ) {}

  render(query: string, probed: ProbedInstance[], withStatements: boolean): string {
    const { style, target } = this;
    const copies = probed.filter(({ instance }) => instance.inlined).length;
    const bodies = probed.filter(({ instance }) => kindOf(instance) === "body").length;
    const counts = `${bodies || "no"} ${bodies > 1 ? "bodies" : "body"} and ${copies || "no"} inlined ${copies > 1 ? "copies" : "copy"}`;
    const titles = {
      tracefs: `For /sys/kernel/tracing/${target.isKernel ? "k" : "u"}probe_events (append with >>):`,
      perf: "For perf:",
      bpftrace: "For bpftrace:",
    };
    const statementCount = probed.reduce((sum, { statements }) => sum + statements.length, 0);
    const blocks = [
      [style.bold(`${printable(query)} in ${shownPath(target.path)}: ${counts}`)],
      ...probed.map((one) => this.instance(one)),
      ...FORMATS.map((format) => [
        style.bold(titles[format]),
        ...definitionLines(probed, format, withStatements),
      ]).filter((lines) => lines.length > 1),
      ...(withStatements
        ? []
        : [[`${style.cyan("note")}: --statements adds definitions for the ${counted(statementCount, "statement")}`]]),
    ];
    return `${blocks.map((lines) => lines.map((line) => line.trimEnd()).join("\n")).join("\n\n")}\n`;
  }

  private instance({ instance, entry, statements }: ProbedInstance): string[] {
    const { style } = this;
    const rows = instance.statements.map((statement) => [
      hex(statement.address),
      statement.file === instance.declared?.file
        ? String(statement.line)
        : printable(`${basename(statement.file)}:${statement.line}`),
      this.source.at(statement),
      [this.readable(statement), statement.inlinedFunction && style.dim(`(in ${printable(statement.inlinedFunction)})`)]
        .filter(Boolean)
        .join("  "),
    ]);
    if (entry) rows.unshift([hex(entry.point.address), "entry", "", this.readable(entry.point)]);
    const width = (column: number): number => rows.reduce((widest, row) => Math.max(widest, row[column].length), 0);
    const [lineWidth, textWidth] = [width(1), width(2)];
    return [
      this.title(instance),
      ...(instance.declared ? [`  ${style.cyan("-->")} ${shownLine(instance.declared)}`] : []),
      ...rows.map(
        ([address, line, text, values]) =>
          `  ${style.dim(address)} ${style.cyan(`${line.padStart(lineWidth)} |`)} ${textWidth ? `${text.padEnd(textWidth)}  ` : ""}${values}`,
      ),
      ...this.obstacles(distinct([entry, ...statements])),
    ];
  }

  private obstacles(probes: Probe[]): string[] {
    const addresses = new Map<string, string[]>();
    for (const { obstacle, point } of probes)
      if (obstacle) remember(addresses, obstacle, () => []).push(hex(point.address));
    return [...addresses].map(([obstacle, list]) => {
      const where = list.length === probes.length ? "" : ` at ${list.join(", ")}`;
      return `  ${this.style.yellow("no definitions")}${where}: ${printable(obstacle)}`;
    });
  }

  private title(instance: Instance): string {
    const { name, inlined, symbol, entry, returnType } = instance;
    const { style } = this;
    const parameters = entry.parameters.map(
      ({ name, type }) => `${type.name}${/[*&]$/.test(type.name) ? "" : " "}${name}`,
    );
    // Line tables alone give no types, which looks the same as `void f(void)`.
    const signature =
      name.includes("(") || !(returnType || parameters.length)
        ? name
        : `${returnType?.name ?? "void"} ${name}(${parameters.join(", ")})`;
    if (!inlined)
      return `${style.green(kindOf(instance))}: ${style.bold(printable(signature))}${symbol?.includes(".") ? ` as ${printable(symbol)}` : ""}`;
    const call = inlined.call ? ` at ${shownLine(inlined.call)}` : "";
    const host = inlined.host === inlined.caller ? "" : `, itself inlined in ${printable(inlined.host)}`;
    return `${style.yellow("inlined")}: ${style.bold(`${printable(name)} in ${printable(inlined.caller)}`)}${call}${host}`;
  }

  private readable({ parameters }: ProbePoint): string {
    return parameters
      .filter(isReadable)
      .map(
        ({ name, place }) =>
          `${printable(name)}=${place.kind === "constant" ? place.value : fetchOf(place, this.target.registers)}`,
      )
      .join(" ");
  }
}
