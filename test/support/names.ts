import { locateStandalone } from "../../src/locate/standalone.ts";
import { Symbolizer } from "../../src/symbolize/symbolizer.ts";
import { program, run } from "./tools.ts";

export const CPP_SOURCES = [program("names-main.cpp"), program("names-tally.cpp")];

/** Runs a shell script in a folder, with the C++ sources as "$@". */
export const shell = (folder, script) => run("bash", ["-ec", script, "bash", ...CPP_SOURCES], { cwd: folder });

/** A binary's names by link-time address. */
export function openNames(path, options = {}) {
  const warnings = [];
  const warn = (message) => warnings.push(message);
  const { locator, module } = locateStandalone(path, { buildIdDir: "/nonexistent", ...options }, warn);
  const nothing = () => undefined;
  const symbolizer = new Symbolizer(locator, nothing, nothing, warn);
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
