import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { stackproof } from "../support/tools.ts";

/** Runs a command that must succeed. */
export function succeed(folder, args, options) {
  const result = stackproof(folder, args, options);
  expect(result.status, result.stderr).toBe(0);
  return result;
}

export function stacksOf(folder, file, ...options) {
  const { stdout } = succeed(folder, ["stacks", "--format", "jsonl", ...options, file]);
  return (stdout.match(/.+/g) ?? []).map((line) => JSON.parse(line));
}

/** Fixes a file, and checks that fixing the result changes no byte. */
export function fix(folder, input, ...options) {
  const [path, again] = [`${input}.fixed`, join(folder, "again.data")];
  const { stdout, stderr } = succeed(folder, ["fix", input, "-o", path, ...options]);
  succeed(folder, ["fix", path, "-o", again]);
  expect(readFileSync(again).equals(readFileSync(path))).toBe(true);
  return { path, stdout, stderr };
}
