import { chmodSync, copyFileSync, readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Store } from "../../src/binary/index/store.ts";
import { scratchFolder } from "../support/scratch.ts";

const root = scratchFolder();
const filesIn = (folder) => readdirSync(folder).map((name) => join(folder, name));

function storeWith(name, value) {
  const folder = join(root, name, "index");
  const store = new Store(folder);
  store.write("key", value);
  return { store, folder, path: filesIn(folder)[0] };
}

test("gives back what was stored, which only its user can read", () => {
  const value = { starts: Int32Array.of(1, -2), names: new Map([[7, "é"]]) };
  const { store, folder, path } = storeWith("plain", value);
  expect(store.read("key")).toEqual(value);
  expect(store.read("another")).toBeUndefined();
  expect([statSync(folder).mode & 0o777, statSync(path).mode & 0o777]).toEqual([0o700, 0o600]);
});

test("ignores a file with any byte changed, or cut anywhere", () => {
  const { store, path } = storeWith("damaged", ["a", 1]);
  const bytes = readFileSync(path);
  for (let at = 0; at < bytes.length; at++) {
    for (const damaged of [bytes.subarray(0, at), bytes.map((byte, index) => byte ^ Number(index === at))]) {
      writeFileSync(path, damaged);
      expect(store.read("key")).toBeUndefined();
    }
  }
  store.write("key", "mended");
  expect(store.read("key")).toBe("mended");
});

test("ignores a file that was stored under another key", () => {
  const { store, folder, path } = storeWith("swapped", 1);
  store.write("other", 2);
  copyFileSync(
    filesIn(folder).find((other) => other !== path),
    path,
  );
  expect(store.read("key")).toBeUndefined();
});

test("neither believes nor writes what others can reach", () => {
  const { store, folder, path } = storeWith("shared", 1);
  chmodSync(path, 0o666);
  expect(store.read("key")).toBeUndefined();
  chmodSync(folder, 0o777);
  store.write("other", 2);
  expect(filesIn(folder)).toEqual([path]);
});

test("does without a folder that cannot be made", () => {
  writeFileSync(join(root, "file"), "");
  const store = new Store(join(root, "file", "index"));
  store.write("key", 1);
  expect(store.read("key")).toBeUndefined();
});

test("stays within its budget, and drops the least recently used", () => {
  const [folder, budget] = [join(root, "bounded"), 1 << 20];
  const store = new Store(folder, budget);
  for (let key = 0; key < 12; key++) {
    store.write(`${key}`, new Uint8Array(200_000));
    for (const path of filesIn(folder)) utimesSync(path, 0, statSync(path).mtimeMs / 1000 - 60);
    expect(store.read("0")).toBeDefined();
    expect(filesIn(folder).reduce((sum, path) => sum + statSync(path).size, 0)).toBeLessThanOrEqual(budget);
  }
  expect([store.read("1"), store.read("11")?.length]).toEqual([undefined, 200_000]);
  store.write("too large", new Uint8Array(budget));
  expect(store.read("too large")).toBeUndefined();
});
