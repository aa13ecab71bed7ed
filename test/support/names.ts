import fc from "fast-check";
import { expect } from "vitest";
import { Binaries } from "../../src/binary/code/binaries.ts";
import { locateStandalone } from "../../src/binary/locate/standalone.ts";
import { Symbolizer } from "../../src/binary/symbolize/symbolizer.ts";
import { COMPILER_FUNCTIONS, program, run, stackproof } from "./tools.ts";

export const CPP_SOURCES = [program("names-main.cpp"), program("names-tally.cpp")];

/** Runs a shell script in a folder, with the C++ sources as "$@". */
export const shell = (folder, script) =>
  run("bash", ["-ec", COMPILER_FUNCTIONS + script, "bash", ...CPP_SOURCES], { cwd: folder });

/** A binary's names by link-time address. */
export function openNames(path, options = {}) {
  const warnings = [];
  const warn = (message) => warnings.push(message);
  const { locator, module } = locateStandalone(path, { buildIdDir: "/nonexistent", ...options }, warn);
  const symbolizer = new Symbolizer(new Binaries(locator), warn);
  const offsetOf = (address) => locator.binary(module).elf.offsetOfAddress(address);
  return {
    locator,
    module,
    warnings,
    frames: (address) => symbolizer.frames(module, offsetOf(address)),
    language: (address) => symbolizer.language(module, offsetOf(address)),
  };
}

/** Functions with a size, as nm sees them. */
export function functionsOf(path) {
  return [...run("nm", ["-S", path]).matchAll(/^(\w+) (\w+) [tTW] (.*)$/gm)].map(([, address, size, name]) => ({
    address: Number.parseInt(address, 16),
    size: Number.parseInt(size, 16),
    name,
  }));
}

/** About `count` addresses, spread evenly over the functions. */
export function addressesOf(path, count) {
  const functions = functionsOf(path);
  const step = Math.ceil(functions.reduce((sum, { size }) => sum + size, 0) / count);
  return functions.flatMap(({ address, size }) =>
    Array.from({ length: Math.ceil(size / step) }, (_, index) => address + index * step),
  );
}

/** Copies of some bytes with a few changed, and sometimes cut short. */
export function mutations(original) {
  const edits = fc.array(fc.tuple(fc.nat(original.length - 1), fc.nat(255)), { minLength: 1, maxLength: 6 });
  return fc.tuple(edits, fc.nat(original.length * 4)).map(([changes, length]) => {
    const bytes = Buffer.from(original);
    for (const [at, value] of changes) bytes[at] = value;
    return bytes.subarray(0, length);
  });
}

export const COMPILE_SPIN = `gcc -O0 -g ${program("names-spin.c")}`;

/** Shell commands that move a binary's debug information into `NAME.debug`, behind a debuglink. */
export const strip = (name) =>
  `objcopy --only-keep-debug ${name} ${name}.debug; objcopy -S --add-gnu-debuglink=${name}.debug ${name}`;

export const buildIdOf = (path) => run("readelf", ["-n", path]).match(/Build ID: (\w+)/)[1];

/** The output of a command that must succeed. */
export function outputOf(folder, args) {
  const { status, stdout, stderr } = stackproof(folder, args);
  expect(status, stderr).toBe(0);
  return stdout;
}

export const stacksOf = (folder, args) =>
  outputOf(folder, ["stacks", "--format", "jsonl", ...args])
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

export const symbolsOf = (folder, args) =>
  new Set(stacksOf(folder, args).flatMap(({ frames }) => frames.map((f) => f.symbol)));

export const reportOf = (folder, args) => JSON.parse(outputOf(folder, ["check", "--json", ...args]));

export const findingOf = (report, cause) => report.findings.find((finding) => finding.cause === cause);
