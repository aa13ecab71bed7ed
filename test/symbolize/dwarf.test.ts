import { readFileSync, writeFileSync } from "node:fs";
import { join, normalize } from "node:path";
import fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import { displayName } from "../../src/binary/symbolize/names.ts";
import { addressesOf, functionsOf, openNames, shell } from "../support/names.ts";
import { program, run, scratchFolder } from "../support/tools.ts";

const folder = scratchFolder();
const at = (name) => join(folder, name);

/** The physical function is compared by place alone, since it may have several equally true names. */
const describeChain = (frames) =>
  frames
    .map(
      ({ name, file, line }, index) =>
        `${index < frames.length - 1 ? name : ""} ${line ? `${normalize(file)}:${line}` : ""}`,
    )
    .join("\n");

function llvmChains(path, addresses) {
  const input = addresses.map((address) => `0x${address.toString(16)}\n`).join("");
  const output = run("llvm-symbolizer", ["--no-demangle", "--output-style=JSON", "--obj", path], { input });
  return output
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line).Symbol)
    .map((frames) => frames.map((f) => ({ name: displayName(f.FunctionName), file: f.FileName, line: f.Line })));
}

/** `reference` is the same code in a form that llvm-symbolizer reads. */
function expectSameAsLlvm(path, reference = path) {
  const addresses = addressesOf(reference, 3000);
  const expected = llvmChains(reference, addresses);
  const names = openNames(path);
  const pairs = addresses.map((address, index) => [
    describeChain(names.frames(address)),
    describeChain(expected[index]),
  ]);
  names.locator.close();
  expect(names.warnings).toEqual([]);
  expect(expected.filter((chain) => chain.length > 1).length).toBeGreaterThan(addresses.length / 5);
  expect(pairs.filter(([ours, theirs]) => ours !== theirs).slice(0, 2)).toEqual([]);
}

beforeAll(() => shell(folder, 'g++ -O2 -g "$@" -o gcc; clang++ -O2 -g "$@" -o clang'));

describe("inline chains and lines equal llvm-symbolizer's", () => {
  test.each(["gcc", "clang"])("%s", (name) => expectSameAsLlvm(at(name)));

  test.each([
    "g++ -gdwarf-2",
    "g++ -gdwarf-3 -m32 -I/usr/include/x86_64-linux-gnu",
    "g++ -gdwarf-4 -flto -no-pie",
    "g++ -g -gdwarf64 -gno-as-loc-support",
    "g++ -g -ffunction-sections -Wl,--gc-sections",
    "clang++ -gdwarf-4 -ffunction-sections -Wl,--gc-sections -fuse-ld=lld",
    "clang++ -g -flto -fuse-ld=lld",
    "clang++ -gline-tables-only",
  ])("%s", (compiler) => {
    shell(folder, `${compiler} -O2 "$@" -o variant`);
    expectSameAsLlvm(at("variant"));
  });

  test("rustc", () => {
    run("rustc", ["-O", "-g", program("names-words.rs"), "-o", at("rust")]);
    expectSameAsLlvm(at("rust"));
  });

  test.each(["packed", "unpacked"])("rustc with %s split DWARF", (form) => {
    run("rustc", ["-O", "-g", `-Csplit-debuginfo=${form}`, program("names-words.rs"), "-o", form], { cwd: folder });
    expectSameAsLlvm(at(form));
  });

  test.each(["zlib", "zlib-gnu", "zstd"])("sections compressed with %s", (method) => {
    shell(folder, `objcopy --compress-debug-sections=${method} gcc compressed`);
    expectSameAsLlvm(at("compressed"), at("gcc"));
  });

  test.each(["", "--dwarf-5"])("dwz %s", (option) => {
    shell(folder, `cp gcc one; cp gcc two; dwz ${option} -m shared.debug -r one two`);
    expectSameAsLlvm(at("one"), at("gcc"));
  });

  test.each([
    ["g++ -gdwarf-4", "dwp"],
    ["g++ -gdwarf-5", ""],
    ["clang++ -gdwarf-4", "llvm-dwp"],
    ["clang++ -gdwarf-5", "llvm-dwp"],
  ])("split DWARF from %s", (compiler, packager) => {
    shell(
      folder,
      `${compiler} -O2 "$@" -o whole; ${compiler} -O2 -gsplit-dwarf -c "$@"; ${compiler} names-*.o -o split`,
    );
    expectSameAsLlvm(at("split"), at("whole"));
    if (!packager) return;
    shell(folder, `${packager} -o split.dwp names-*.dwo; rm names-*.dwo`);
    expectSameAsLlvm(at("split"), at("whole"));
    shell(folder, "rm split.dwp");
  });
});

const startOf = (path, name) => functionsOf(path).find((symbol) => symbol.name === name).address;

test.each(["gcc", "clang"])("%s: an inlined overload is told from its namesake", (compiler) => {
  const { frames, language } = openNames(at(compiler));
  const { address, size } = functionsOf(at(compiler)).find((symbol) => symbol.name === "_Z7reservem");
  const chain = Array.from({ length: size }, (_, index) => frames(address + index)).find((chain) => chain.length > 1);
  expect(chain).toMatchObject([
    { name: expect.stringMatching(/^reserve/), inlined: true, line: 11 },
    { name: "reserve(unsigned long)", inlined: false, line: 16 },
  ]);
  expect(language(startOf(at(compiler), "main"))).toEqual({ language: "c++", compiler });
});

test("a missing .dwo file costs the inlined frames, with one warning, and keeps the lines", () => {
  shell(folder, 'g++ -O1 -g -gsplit-dwarf "$@" -o lonely; rm lonely*.dwo');
  const { frames, warnings } = openNames(at("lonely"));
  expect(addressesOf(at("lonely"), 200).filter((address) => frames(address).length > 1)).toEqual([]);
  expect(frames(startOf(at("lonely"), "main"))).toMatchObject([{ name: "main", line: 18 }]);
  expect(warnings).toEqual([expect.stringMatching(/\.dwo was not found/)]);
});

test.each(["gcc", "clang"])("damaged DWARF from %s never costs a function its name", (compiler) => {
  const sound = openNames(at(compiler));
  const addresses = addressesOf(at(compiler), 30);
  const expected = addresses.map((address) => sound.frames(address).at(-1).name);
  const sections = sound.locator.binary(sound.module).elf.sections.filter(({ name }) => name.startsWith(".debug_"));
  const original = readFileSync(at(compiler));
  const edit = fc.tuple(fc.constantFrom(...sections), fc.nat(), fc.nat(255));
  let warned = 0;
  const property = fc.property(fc.array(edit, { minLength: 1, maxLength: 40 }), (edits) => {
    const bytes = Buffer.from(original);
    for (const [{ offset, size }, position, value] of edits) bytes[offset + (position % size)] = value;
    writeFileSync(at("damaged"), bytes);
    const { frames, locator, warnings } = openNames(at("damaged"));
    expect(addresses.map((address) => frames(address).at(-1).name)).toEqual(expected);
    expect(warnings.length).toBeLessThan(2);
    warned += warnings.length;
    locator.close();
  });
  fc.assert(property, { seed: 5, numRuns: 150 });
  expect(warned).toBeGreaterThan(0);
});
