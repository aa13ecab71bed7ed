/** Finds a binary's libraries as the dynamic loader would. Unlike ldd, it runs nothing. */
import { realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { Cursor, stringAt } from "../../util/cursor.ts";
import { unlessDamaged } from "../../util/errors.ts";
import { smallFile, unlessFileProblem } from "../../util/files.ts";
import { lazy, remember } from "../../util/memo.ts";
import { type ElfFile, SegmentType } from "../formats/elf.ts";
import { closeElf, openElf } from "./elf-files.ts";

const Tag = { End: 0, Needed: 1, Strings: 5, Rpath: 15, Runpath: 29 } as const;
const STANDARD_FOLDERS = ["/lib64", "/usr/lib64", "/lib", "/usr/local/lib", "/usr/lib"];
const CACHE_MAGIC = "glibc-ld.so.cache1.1";
const [MAX_DYNAMIC_BYTES, MAX_STRING_BYTES, MAX_CANDIDATES] = [1 << 16, 1 << 14, 100_000];

interface Dependencies {
  path: string;
  /** Libraries of another machine or word size are passed over. */
  target: string;
  interpreter?: string;
  needed: string[];
  rpath: string[];
  runpath: string[];
}

function dynamicStrings(elf: ElfFile): (tag: number) => string[] {
  const segment = elf.segments.find(({ type }) => type === SegmentType.Dynamic);
  const values = new Map<number, number[]>();
  const cursor = new Cursor(elf.bytes(segment?.offset ?? 0, Math.min(segment?.fileSize ?? 0, MAX_DYNAMIC_BYTES)));
  while (!cursor.done && !values.has(Tag.End)) {
    remember(values, cursor.word(elf.wordSize), () => []).push(cursor.word(elf.wordSize));
  }
  const strings = values.get(Tag.Strings)?.[0] ?? 0;
  return (tag) => (values.get(tag) ?? []).map((at) => stringAt(elf.bytesAtAddress(strings + at, MAX_STRING_BYTES), 0));
}

function readDependencies(given: string): Dependencies {
  const path = realpathSync(given);
  const elf = openElf(path);
  try {
    const strings = dynamicStrings(elf);
    const folders = (tag: number): string[] =>
      (strings(tag)[0]?.split(":") ?? []).map((folder) =>
        folder.replace(/\$ORIGIN\b|\$\{ORIGIN\}/g, () => dirname(path)),
      );
    const loader = elf.segments.find(({ type }) => type === SegmentType.Interpreter);
    return {
      path,
      target: `${elf.machine}/${elf.wordSize}`,
      interpreter: loader && stringAt(elf.bytes(loader.offset, Math.min(loader.fileSize, MAX_STRING_BYTES)), 0),
      needed: strings(Tag.Needed),
      rpath: folders(Tag.Rpath),
      runpath: folders(Tag.Runpath),
    };
  } finally {
    closeElf(elf);
  }
}

const loaderCache = lazy((): Map<string, string[]> => {
  const paths = new Map<string, string[]>();
  const file = smallFile("/etc/ld.so.cache");
  const start = file?.indexOf(CACHE_MAGIC) ?? -1;
  if (!file || start < 0) return paths;
  const cursor = new Cursor(file.subarray(start), CACHE_MAGIC.length);
  unlessDamaged(() => {
    const count = cursor.u32();
    for (let index = 0; index < count; index++) {
      // A 48-byte header, then 24 bytes for each library: flags, name, path, and the CPU features that it needs.
      cursor.at = 48 + 24 * index + 4;
      const [name, path] = [cursor.u32(), cursor.u32()].map((at) => stringAt(cursor.bytes, at));
      cursor.at += 4;
      if (cursor.i64() === 0) remember(paths, name, () => []).push(path);
    }
  });
  return paths;
});

function candidates(name: string, user: Dependencies, inheritedRpath: string[]): string[] {
  if (name.includes("/")) return [name];
  const folders = [
    ...(user.runpath.length ? [] : inheritedRpath),
    ...(process.env.LD_LIBRARY_PATH?.split(/[:;]/) ?? []),
    ...user.runpath,
  ];
  const inside = (folder: string): string => join(folder, name);
  return [...folders.map(inside), ...(loaderCache().get(name) ?? []), ...STANDARD_FOLDERS.map(inside)];
}

export interface Libraries {
  /** Real paths, in load order. Those that the program opens with dlopen cannot be known. */
  found: string[];
  missing: string[];
}

/** Throws what `isFileProblem` recognises if the binary itself cannot be read. */
export function librariesOf(path: string): Libraries {
  const program = readDependencies(path);
  const loaded = new Map([[program.path, { dependencies: program, rpath: program.rpath }]]);
  const missing: string[] = [];
  const asked = new Set([basename(program.interpreter ?? "")]);
  let tries = 0;
  const load = (name: string, user: Dependencies, rpath: string[]): void => {
    for (const candidate of tries < MAX_CANDIDATES ? candidates(name, user, rpath) : []) {
      tries++;
      const dependencies = unlessFileProblem(() =>
        candidate.includes("\0") ? undefined : readDependencies(candidate),
      );
      if (dependencies?.target !== program.target) continue;
      if (!loaded.has(dependencies.path))
        loaded.set(dependencies.path, { dependencies, rpath: [...dependencies.rpath, ...rpath] });
      return;
    }
    missing.push(name);
  };
  for (const { dependencies, rpath } of loaded.values()) {
    for (const name of dependencies.needed) if (!asked.has(name) && asked.add(name)) load(name, dependencies, rpath);
  }
  if (program.interpreter) load(program.interpreter, program, []);
  return { found: [...loaded.keys()].slice(1), missing };
}
