/** The entry of the second thread: it names frames as the main thread finds them, and answers once, at the end. */
import { parentPort, workerData } from "node:worker_threads";
import { Binaries } from "../../code/binaries.ts";
import { Locator } from "../../locate/locator.ts";
import type { Module } from "../../profile/module.ts";
import { remember } from "../../util/memo.ts";
import { Symbolizer } from "../symbolizer.ts";
import { type Answer, identityOf, NO_NAME, type Request, type Setup } from "./messages.ts";

const { info, options }: Setup = workerData;
const warnings: string[] = [];
const warn = (message: string): void => void warnings.push(message);
const locator = new Locator(info, options, warn);
const symbolizer = new Symbolizer(new Binaries(locator), warn);
const modules: Module[] = [];
const identities = new Map<number, string>();
const nameIds = new Map<string, number>();
const rows: number[] = [];

function idOf(name: string | undefined): number {
  return name === undefined ? NO_NAME : (nameIds.get(name) ?? remember(nameIds, name, () => nameIds.size));
}

function name(frame: number, module: Module, offset: number): void {
  if (!identities.has(module.id)) identities.set(module.id, identityOf(locator, module));
  const symbol = symbolizer.symbol(module, offset);
  const inlined = symbolizer.inlinedNames(module, offset);
  rows.push(frame, idOf(symbol?.name), symbol?.distance ?? 0, Number(symbol?.named ?? false), inlined.length);
  for (const name of inlined) rows.push(idOf(name));
}

parentPort?.on("message", ({ modules: added, frames, isLast }: Request) => {
  for (const module of added) {
    modules.push(module);
    if (module.mapping) locator.noteMapping(module.mapping);
  }
  for (let at = 0; at < frames.length; at += 3) name(frames[at], modules[frames[at + 1]], unboxed(frames[at + 2]));
  if (!isLast) return;
  const answer: Answer = { names: [...nameIds.keys()], rows: Float64Array.from(rows), identities, warnings };
  parentPort?.postMessage(answer);
});

/** V8 boxes what it reads from a `Float64Array`, and then every field that the value is stored in. */
function unboxed(offset: number): number {
  return offset === (offset | 0) ? offset | 0 : offset;
}
