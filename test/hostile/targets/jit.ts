/**
 * A runtime's own recording takes too long to check, so the C program stands in: its recording is made to say that the
 * code was anonymous memory, and a map and a jitdump describe its functions in the words of several runtimes.
 */
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { functionsOf } from "../../support/names.ts";
import { u32, u64 } from "../../support/perf-data-writer.ts";
import { BASE } from "../handmade.ts";
import { build, KEEP_FRAME_POINTER, MODES, recorded } from "./native.ts";
import { recordsOf, sectionsOf } from "./regions.ts";
import { anywhere, asText, inRecording, save } from "./target.ts";

const [CODE_LOAD, CODE_MOVE, DEBUG_INFO, UNWINDING_INFO] = [0, 1, 2, 4];
const [JITDUMP_MAGIC, X86_64] = [0x4a695444, 62];
const [MMAP2, PID_AT, PATH_AT] = [10, 8, 72];
const WORDINGS = [
  (name) => `JS:*${name} /app/shop.js:12:7`,
  (name) => `int shop.Cart.${name}(int, boolean)`,
  (name) => `JS:^${name} file:///app/shop.js:3:1`,
  (name) => `instance int32 [Shop] Shop.Cart::${name}(int32)[OptimizedTier1]`,
  (name) => `$shop:${name}/1`,
  (name) => `py::${name}:/app/shop.py`,
  (name) => `Builtin:${name}`,
];

export function jitTargets(folder) {
  const binary = build(folder, "jitted", ["gcc", "-no-pie", KEEP_FRAME_POINTER]);
  const functions = functionsOf(binary).map((one, index) => ({
    ...one,
    name: WORDINGS[index % WORDINGS.length](one.name),
  }));
  const map = functions.map(({ address, size, name }) => `${address.toString(16)} ${size.toString(16)} ${name}\n`);
  return Object.entries(MODES).flatMap(([mode, options]) => {
    const { input } = recorded(folder, `jit-${mode}`, binary, [...options, "-B", "-k", "mono"]);
    const pid = disguiseMappings(input, binary);
    const described = (name, contents) => {
      const root = join(folder, `jit-${mode}-${name.split(".").at(-1)}`);
      const uses = save(root, name, contents);
      return { input, flags: ["--symfs", root], uses, functions: ["shop:leaf/1", "step"] };
    };
    const mapped = described(`tmp/perf-${pid}.map`, map.join(""));
    const dumped = described(`jit-${pid}.dump`, jitDump(binary, functions, pid));
    return [
      asText("JIT map", mapped, mapped.uses),
      ...anywhere("jitdump", dumped, dumped.uses),
      ...inRecording(dumped, "JIT recording"),
    ];
  });
}

/** The loader's mapping becomes the one by which a runtime names its jitdump. Gives the pid. */
function disguiseMappings(input, binary) {
  const bytes = readFileSync(input);
  const mappings = recordsOf(bytes)
    .filter(({ type }) => type === MMAP2)
    .map(({ region: [at, size] }) => bytes.subarray(at, at + size));
  const [own, loader] = [binary, "/ld-"].map((path) => mappings.filter((record) => record.includes(path)));
  const pid = own[0].readUInt32LE(PID_AT);
  for (const record of own) record.write("//anon\0", PATH_AT);
  for (const record of loader) record.write(`/jit-${pid}.dump\0`, PATH_AT);
  writeFileSync(input, bytes);
  return pid;
}

function jitDump(binary, functions, pid) {
  const bytes = readFileSync(binary);
  const record = (type, ...parts) => {
    const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
    return [u32(type, 16 + body.length), u64(1), body];
  };
  const [tableAt] = sectionsOf(binary).find(({ name }) => name === ".eh_frame").region;
  const commonEntry = 4 + bytes.readUInt32LE(tableAt);
  const rules = bytes.subarray(tableAt, tableAt + commonEntry + 4 + bytes.readUInt32LE(tableAt + commonEntry));
  const records = functions.map(({ address, size, name }, index) => [
    record(DEBUG_INFO, u64(address, 2, address), u32(3, 0), "shop.src\0", u64(address + 4), u32(4, 0), [0xff, 0]),
    index % 4 ? [] : record(UNWINDING_INFO, u64(rules.length, 0, rules.length), rules),
    record(
      CODE_LOAD,
      u32(pid, pid),
      u64(address, address, size, index),
      `${name}\0`,
      bytes.subarray(address - BASE).subarray(0, size),
    ),
  ]);
  const moved = record(CODE_MOVE, u32(pid, pid), u64(BASE, functions[0].address, BASE, 16, 0));
  return Buffer.concat([u32(JITDUMP_MAGIC, 1, 40, X86_64, 0, pid), u64(1, 0), records, moved].flat(Infinity));
}
