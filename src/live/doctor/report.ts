import type { Style } from "../../output/terminal/style.ts";
import { percent, printable } from "../../util/text.ts";
import type { HostFacts } from "../machine/machine.ts";
import type { BinaryReport, FileReport } from "./binaries.ts";
import type { Check } from "./checks.ts";

export interface DoctorReport {
  schemaVersion: 1;
  canRecord: boolean;
  platform: HostFacts["platform"];
  kernelRelease: string;
  /** How `perf_event_open` was tried; null if it could not be. */
  testedVia: string | null;
  checks: Check[];
  binaries: BinaryReport[];
}

const PLACES = {
  host: "not in a known container",
  docker: "in Docker",
  podman: "in Podman",
  kubernetes: "in Kubernetes",
};

export function doctorReport(host: HostFacts, checks: Check[], binaries: BinaryReport[]): DoctorReport {
  const { platform, kernelRelease, access } = host;
  const canRecord = checks.every((check) => check.status !== "error");
  return { schemaVersion: 1, canRecord, platform, kernelRelease, testedVia: access?.via ?? null, checks, binaries };
}

function problemLines({ status, cause, message, cures }: Check, style: Style): string[] {
  const label = (status === "error" ? style.red : style.yellow)(`${status}[${cause}]`);
  const help = cures.flatMap(({ text, command }) => [
    `  ${style.cyan("help")}: ${text}${command ? ":" : ""}`,
    ...(command ? [`        ${command}`] : []),
  ]);
  return [`${label}: ${style.bold(printable(message))}`, ...help];
}

function fileRow({ path, framePointerShare, unwindTables, debugInfo, debugFile }: FileReport): string {
  const share = framePointerShare === null ? "unknown" : percent(framePointerShare, 1);
  const names = { dwarf: debugFile === path ? "built in" : "debug file", symbols: "symbols only", exports: "stripped" }[
    debugInfo
  ];
  return `  ${share.padStart(14)}  ${(unwindTables ? "yes" : "no").padEnd(13)}  ${names.padEnd(12)}  ${printable(path)}`;
}

function binaryLines(binary: BinaryReport, userOnly: boolean, style: Style): string[] {
  const files = [binary, ...binary.libraries];
  // A library in which no code could be measured is most often an empty stub, such as libdl.
  const withCode = files.filter((file) => file === binary || file.framePointerShare !== null);
  const opaque = binary.mode === "dwarf" ? withCode.filter((file) => !file.unwindTables) : [];
  const warning = (text: string): string => `  ${style.yellow("warning")}: ${printable(text)}`;
  const options = `--call-graph ${binary.callGraph}${userOnly ? " --user-callchains" : ""}`;
  return [
    style.bold(printable(binary.path)),
    style.dim("  frame pointers  unwind tables  debug info    file"),
    ...files.map(fileRow),
    ...binary.missingLibraries.map((name) => warning(`${name} was not found`)),
    ...opaque.map(({ path }) => warning(`stacks may end in ${path}; build it with -fasynchronous-unwind-tables`)),
    `  ${style.cyan("help")}: record with ${style.bold(options)}: ${printable(binary.reason)}`,
  ];
}

export function renderDoctorReport(report: DoctorReport, style: Style): string {
  const passed = report.checks.filter((check) => check.status === "ok");
  const problems = report.checks.filter((check) => check.status !== "ok");
  const who = problems.some(({ cause }) => cause === "perf-missing") ? "stackproof" : "perf";
  const verdict = report.canRecord ? style.green(`${who} can record here`) : style.red(`${who} cannot record here`);
  const userOnly = problems.some(({ cause }) => cause === "user-callchains-only");
  const blocks = [
    [`${style.bold(verdict)} (Linux ${printable(report.kernelRelease)}, ${PLACES[report.platform]})`],
    passed.map(({ message }) => `${style.green("ok")}: ${printable(message)}`),
    ...problems.map((check) => problemLines(check, style)),
    ...report.binaries.map((binary) => binaryLines(binary, userOnly, style)),
  ];
  return `${blocks
    .filter((lines) => lines.length)
    .map((lines) => lines.join("\n"))
    .join("\n\n")}\n`;
}
