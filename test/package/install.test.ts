/** Installs the tarball as a user would: outside the checkout, with nothing on PATH but Node and a shell. */
import { cpSync, mkdirSync, readFileSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { compressed, fileFormat, Marker, TestEvent } from "../support/perf-data-writer.ts";
import { program, ROOT, run, scratchFolder } from "../support/tools.ts";

const folder = scratchFolder();
const [bin, app, prefix] = ["bin", "app", "global"].map((name) => join(folder, name));
const inherited = Object.entries(process.env).filter(
  ([name]) => !/^(npm_(?!config_(registry|cache)$)|NODE_PATH|DEBUGINFOD)/.test(name),
);
const asUser = (command, args, cwd = app) =>
  run(command, args, { cwd, env: { ...Object.fromEntries(inherited), PATH: bin } });
const install = (...args) => asUser("npm", ["install", "--prefer-offline", "--no-audit", "--no-fund", ...args]);

/** Packs a copy, since npm would build again under the other tests' feet. */
function pack() {
  const copy = join(folder, "copy");
  const { scripts, ...manifest } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  for (const name of manifest.files) cpSync(join(ROOT, name), join(copy, name), { recursive: true });
  run(process.execPath, ["scripts/declarations.mjs", join(copy, "dist/index.d.cts")], { cwd: ROOT });
  writeFileSync(join(copy, "package.json"), JSON.stringify(manifest));
  return join(copy, asUser("npm", ["pack", "--silent"], copy).trim());
}

function writeInputs() {
  run("g++", ["-O1", "-no-pie", program("text-overloads.cpp"), "-o", join(app, "overloads")]);
  const [, address, mangled] = /^(\w+) [Tt] (_Z\w+)$/m.exec(run("nm", [join(app, "overloads")]));
  const ip = Number.parseInt(address, 16);
  const event = new TestEvent();
  const records = [
    event.mmap(join(app, "overloads"), { start: 0x401000, length: 0x1000, offset: 0x1000 }),
    event.sample({ ip, chain: [Marker.user, ip] }),
  ];
  writeFileSync(join(app, "z.data"), fileFormat([event], compressed(records, 81)));
  for (const tool of ["xz", "zstd"]) run(tool, ["-k", join(app, "z.data")]);
  return run("c++filt", [mangled]).trim();
}

let demangled = "";
beforeAll(() => {
  for (const path of [bin, app]) mkdirSync(path);
  symlinkSync(process.execPath, join(bin, "node"));
  for (const tool of ["npm", "sh"])
    symlinkSync(realpathSync(run("sh", ["-c", `command -v ${tool}`]).trim()), join(bin, tool));
  writeFileSync(join(app, "package.json"), "{}");
  const tarball = pack();
  install(tarball);
  install("--global", "--prefix", prefix, tarball);
  demangled = writeInputs();
});

test("the lock file names no registry", () => {
  expect(readFileSync(join(ROOT, "package-lock.json"), "utf8")).not.toContain('"resolved"');
});

describe.each([
  ["locally", join(app, "node_modules/.bin/stackproof"), join(app, "node_modules/koffi")],
  ["globally", join(prefix, "bin/stackproof"), join(prefix, "lib/node_modules/stackproof/node_modules/koffi")],
])("installed %s", (_, command, koffi) => {
  test("demo runs, and writes a page", () => {
    const { verdicts } = JSON.parse(asUser(command, ["demo", "--json", "--html", "demo.html"]));
    expect(verdicts.whole).toBeGreaterThan(0);
    expect(readFileSync(join(app, "demo.html"), "utf8")).toContain("<script");
  });

  test.each(["z.data", "z.data.xz", "z.data.zst"])("%s is read and its C++ demangled", (file) => {
    expect(JSON.parse(asUser(command, ["stacks", file])).frames[0].symbol).toBe(demangled);
  });

  test("doctor runs with koffi and without", () => {
    // It exits 1 here, since perf is not on this PATH.
    const doctor = () => asUser("sh", ["-c", '"$0" doctor --json; [ $? -le 1 ]', command]);
    const withKoffi = doctor();
    rmSync(koffi, { recursive: true });
    expect(withKoffi).not.toContain("koffi");
    expect(doctor()).toContain("koffi");
  });
});

const USE = `
async function main() {
  const file = "node_modules/stackproof/demo/demo.tar.gz";
  let count = 0;
  for await (const sample of stacks(file, { repair: true })) count += Math.sign(sample.frames.length);
  const refused = await check("absent").catch((error) => error instanceof InputError);
  console.log(count > 0 && count === (await check(file)).samples, refused);
}
main();`;

test.each([
  ["use.mjs", 'import { check, InputError, stacks } from "stackproof";'],
  ["use.cjs", 'const { check, InputError, stacks } = require("stackproof");'],
])("the library loads in %s", (name, header) => {
  writeFileSync(join(app, name), header + USE);
  expect(asUser("node", [name])).toBe("true true\n");
});

test.each([
  ["nodenext", "nodenext"],
  ["esnext", "bundler"],
])("its types stand alone under module %s and resolution %s", (module, moduleResolution) => {
  const source = `import { check, InputError, type Report, type Sample, stacks } from "stackproof";
    export const report: Promise<Report> = check("perf.data", { pids: [1], onWarning: (text) => text.length });
    export const samples: AsyncIterable<Sample> = stacks("perf.data", { repair: true });
    export const error: Error = new InputError("");
    // @ts-expect-error
    check("perf.data", { keepSamples: true });`;
  const files = ["typed.mts", "typed.cts"];
  for (const name of files) writeFileSync(join(app, name), source);
  const compilerOptions = { module, moduleResolution, strict: true, noEmit: true, types: [], lib: ["es2020"] };
  writeFileSync(join(app, "tsconfig.json"), JSON.stringify({ compilerOptions, files }));
  expect(asUser("node", [join(ROOT, "node_modules/typescript/bin/tsc")])).toBe("");
});
