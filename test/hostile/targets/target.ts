/**
 * A subject is something to run commands on:
 *     input, flags   the file, and the options with which it is read
 *     isText         whether that file is text, which `fix` does not take
 *     uses           the end of the path of a file that `check -v` lists as used, once the input is understood
 *     functions      names to ask `top` and `probe` about
 *     binary         a file for `probe` and `doctor`
 *
 * A target is a subject with a `kind`, the `path` of one of its files, and `mutate(bytes, random)` to damage that file.
 */
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { mutateBytes, mutateText } from "../mutate.ts";
import { elfParts, recordingParts } from "./regions.ts";

export function save(folder, name, contents) {
  const path = join(folder, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, contents);
  return path;
}

export const target = (kind, subject, path, mutate) => ({ flags: [], ...subject, kind, path, mutate });

export const inRegions = (kind, subject, path, regions) =>
  regions.length > 0 ? [target(kind, subject, path, (bytes, random) => mutateBytes(bytes, regions, random))] : [];

export const anywhere = (kind, subject, path = subject.input) =>
  inRegions(kind, subject, path, [[0, readFileSync(path).length]]);

export const asText = (kind, subject, path = subject.input) => target(kind, subject, path, mutateText);

const inParts = (partsOf, kindOf, subject, path) =>
  partsOf(path).flatMap(([part, regions]) => inRegions(kindOf(part), subject, path, regions));

/** With no `kind`, each part of the file is a kind of its own. */
export const inElf = (subject, path, kind) => inParts(elfParts, (part) => kind ?? `ELF ${part}`, subject, path);

export const inRecording = (subject, kind, path = subject.input) =>
  inParts(recordingParts, (part) => kind ?? `perf.data ${part}`, subject, path);
