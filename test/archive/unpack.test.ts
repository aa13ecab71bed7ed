import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { packTar } from "modern-tar";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { openArchive } from "../../src/import/archive/unpack.ts";
import { InputError } from "../../src/util/errors.ts";
import { mutations } from "../support/names.ts";
import { run, scratchFolder } from "../support/tools.ts";

const folder = scratchFolder();
const [temporary, outside, archive] = ["tmp", "outside", "archive"].map((name) => join(folder, name));

beforeAll(() => {
  mkdirSync(temporary);
  mkdirSync(outside);
  writeFileSync(join(outside, "precious"), "untouched");
  vi.stubEnv("TMPDIR", temporary);
});
afterAll(() => vi.unstubAllEnvs());

const file = (name, body = "x") => ({ header: { name, type: "file", size: body.length }, body });
const link = (type, name, linkname) => ({ header: { name, type, linkname, size: 0 } });
const manifest = (fields) =>
  file(".stackproof/manifest.json", JSON.stringify({ version: 1, modules: [], refused: [], ...fields }));

/** Gives what `inspect` saw, or the error. Either way nothing may be left behind or changed outside. */
async function unpack(bytes, inspect = () => "unpacked") {
  writeFileSync(archive, bytes);
  const result = await openArchive(archive, () => {}).then(
    (unpacked) => {
      const seen = inspect(unpacked);
      unpacked.remove();
      return seen;
    },
    (error) => {
      if (!(error instanceof InputError)) throw error;
      return error.message;
    },
  );
  expect(readdirSync(temporary)).toEqual([]);
  expect(readdirSync(outside)).toEqual(["precious"]);
  expect(readFileSync(join(outside, "precious"), "utf8")).toBe("untouched");
  return result;
}

/** The packer refuses bad names, so they go in as extended headers. */
const named = (path) => ({ header: { name: "plain", type: "file", size: 1, pax: { path } }, body: "x" });

test.each(["../../outside/new", "a/../../../outside/precious", `${outside}/new`])(
  "the entry %s is refused",
  async (name) => {
    expect(await unpack(await packTar([named(name)]))).toMatch(/lies outside/);
  },
);

test.each([
  ["a symbolic link to a folder", [link("symlink", "door", outside), file("door/new")]],
  ["a build-id link", [link("symlink", ".build-id/ab/cd", "../../../../outside"), file(".build-id/ab/cd/new")]],
  ["a symbolic link to a file", [link("symlink", "same", `${outside}/precious`), file("same")]],
  ["a hard link", [link("link", "same", "../../outside/precious"), file("same")]],
])("nothing is written through %s", async (_, entries) => {
  expect(await unpack(await packTar(entries))).toBe("unpacked");
});

test("a manifest cannot name a recording outside the archive", async () => {
  const bytes = await packTar([manifest({ recording: "../../outside/precious" })]);
  expect(await unpack(bytes, ({ recording }) => existsSync(recording))).toBe(false);
});

test.each([
  [{ version: 2 }, /version 2, which needs a newer stackproof/],
  [{ modules: [null] }, /manifest.json is damaged/],
])("the manifest %j is refused", async (fields, message) => {
  expect(await unpack(await packTar([manifest(fields)]))).toMatch(message);
});

const SOUND = [
  manifest(),
  file("bin/app/abcd/elf", "code".repeat(300)),
  link("symlink", ".build-id/ab/cd", "../../bin/app/abcd"),
];
const readThroughLink = ({ folder }) => readFileSync(join(folder, ".build-id/ab/cd/elf"), "utf8");

test.each([
  ["tar", (tar) => tar],
  ["gzip", gzipSync],
  ["bzip2", (input) => run("bzip2", [], { input, encoding: "buffer" })],
])("%s is read; cut or mutated, it is read or refused in one line", async (_, compress) => {
  const bytes = compress(
    await packTar(SOUND.map((entry) => ({ ...entry, header: { ...entry.header, mtime: new Date(0) } }))),
  );
  expect(await unpack(bytes, readThroughLink)).toBe("code".repeat(300));
  expect(await unpack(bytes.subarray(0, bytes.length / 2))).toContain(archive);
  const property = fc.asyncProperty(mutations(bytes), async (mutated) => {
    expect(await unpack(mutated)).toMatch(/^(unpacked|.*\/archive.*)$/);
  });
  await fc.assert(property, { seed: 2, numRuns: 150 });
});
