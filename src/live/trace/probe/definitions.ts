/** Writes a probe point in the language of each tool that can set it. */

import { basename } from "node:path";
import type { ProbeFacts } from "../../../binary/arch/arch.ts";
import { type Address, hex } from "../../../util/address.ts";
import { shellCommand, shellWord } from "../../../util/text.ts";
import { integerFetch, stringFetch } from "./fetch.ts";
import { isReadable, type ProbePoint, type ReadableParameter } from "./model.ts";
import type { Target } from "./target.ts";

export const FORMATS = ["tracefs", "perf", "bpftrace"] as const;
export type Format = (typeof FORMATS)[number];
/** A format is absent when its tool cannot express the probe. */
export type Definitions = Partial<Record<Format, string>>;

const GROUP = "stackproof";
/** The kernel's limits are 63 for an event, which leaves room for our suffixes, and 32 for a field. */
const [MAX_EVENT_STEM, MAX_FILE_PART, MAX_FIELD] = [44, 18, 32];
/** bpftrace's printf takes no more, and a few strings fill its stack. */
const MAX_PRINTED = 6;

function identifier(name: string, limit: number): string {
  return name
    .replace(/\W+/g, "_")
    .replace(/^(?=\d|$)/, "_")
    .slice(0, limit);
}

/** Hands out event names, none twice. */
export class EventNames {
  private readonly used = new Map<string, number>();

  next(functionName: string, line?: number, file?: string): string {
    const inFile = file ? `_${identifier(basename(file), MAX_FILE_PART)}` : "";
    const own = identifier(functionName.replace(/(?<=\w|>)\(.*$/s, ""), MAX_EVENT_STEM - inFile.length);
    const stem = own + inFile + (line ? `_L${line}` : "");
    for (let count = this.used.get(stem) ?? 1; ; count++) {
      const name = count === 1 ? stem : `${stem}_${count}`;
      if (this.used.has(name)) continue;
      this.used.set(name, 1).set(stem, count + 1);
      return name;
    }
  }
}

function fetchArguments({ registers, elf }: Target, parameters: ReadableParameter[]): string[] {
  const fields = parameters.map(({ name }) => identifier(name.replace(/^(?=common_|__probe_)/, "arg_"), MAX_FIELD));
  return parameters.map((parameter, index) => {
    const field = fields.indexOf(fields[index]) === index ? fields[index] : `arg${index + 1}`;
    return `${field}=${stringFetch(parameter, registers, elf.wordSize) ?? integerFetch(parameter, registers)}`;
  });
}

function bpftraceValue(
  { place, type }: ReadableParameter,
  { names }: ProbeFacts,
  kernel: boolean,
): [format: string, value: string] {
  const cast = `${type.kind === "signed" ? "" : "u"}int${8 * type.size}`;
  const format = type.kind === "signed" ? "%ld" : type.kind === "unsigned" ? "%lu" : "0x%lx";
  if (place.kind === "constant") return [format, String(place.value)];
  // On aarch64 bpftrace says r0 where the kernel says x0.
  const register = `reg("${names[place.register].replace(/^x/, "r")}")`;
  const space = kernel ? "kptr" : "uptr";
  const value =
    place.kind === "register"
      ? `(${cast})${register}`
      : `*${space}((${cast} *)(${register} ${place.offset < 0 ? "-" : "+"} ${Math.abs(place.offset)}))`;
  return type.kind === "string" ? ["%s", `str(${space}(${value}))`] : [format, value];
}

function bpftraceProgram(target: Target, probe: string, name: string, parameters: ReadableParameter[]): string {
  const printed = parameters
    .slice(0, MAX_PRINTED)
    .map((parameter) => [
      identifier(parameter.name, MAX_FIELD),
      ...bpftraceValue(parameter, target.registers, target.isKernel),
    ]);
  const format = [name, ...printed.map(([field, format]) => `${field}=${format}`)].join(" ");
  const values = printed.map(([, , value]) => `, ${value}`).join("");
  return `bpftrace -e ${shellWord(`${probe} { printf("${format}\\n"${values}); }`)}`;
}

/** Why the kernel would refuse a probe at an address, where the file tells. */
export function whyUnprobeable({ elf, kprobes, path }: Target, address: Address): string | undefined {
  if (kprobes) return kprobes.obstacleAt(address);
  // The kernel splits a definition at white space and ends it at #, and has no quoting.
  if (/[\s#"\\\p{Cc}]/u.test(path))
    return "the kernel cannot take this path; copy or hard-link the binary to a plainer one";
  return elf.offsetOfAddress(address) === undefined ? "this file holds no code there" : undefined;
}

/** perf takes a constant for the name of a variable. */
const forPerf = (fetches: string[]): string[] => fetches.filter((fetch) => !fetch.includes("=\\"));

function kernelDefinitions(
  target: Target,
  name: string,
  address: Address,
  parameters: ReadableParameter[],
): Definitions {
  const { kprobes, module } = target;
  const offset = kprobes?.placeOf(address);
  if (!offset) return {};
  const place = module ? `${module}:${offset}` : offset;
  const fetches = fetchArguments(target, parameters);
  const isByOwnName = offset.startsWith(`${target.symbolAt(address)?.name}+`);
  const definition = [`${name}=${offset}`, ...forPerf(fetches)].join(" ");
  return {
    tracefs: [`p:${GROUP}/${name}`, place, ...fetches].join(" "),
    perf: shellCommand(["perf", "probe", ...(module ? ["-m", module] : []), "-a", definition]),
    bpftrace: isByOwnName ? bpftraceProgram(target, `kprobe:${place}`, name, parameters) : undefined,
  };
}

export function definitionsOf(target: Target, name: string, { address, parameters }: ProbePoint): Definitions {
  if (whyUnprobeable(target, address)) return {};
  const readable = parameters.filter(isReadable);
  if (target.isKernel) return kernelDefinitions(target, name, address, readable);
  const { path } = target;
  const offset = hex(target.elf.offsetOfAddress(address) ?? 0);
  const fetches = fetchArguments(target, readable);
  return {
    tracefs: [`p:${GROUP}/${name}`, `${path}:${offset}`, ...fetches].join(" "),
    perf: shellCommand(["perf", "probe", "-x", path, "-a", [`${name}=${offset}`, ...forPerf(fetches)].join(" ")]),
    bpftrace: bpftraceProgram(target, `uprobe:"${path}":${hex(address)}`, name, readable),
  };
}
