/** Records for what was there before the recording began, of which the kernel says nothing. */
import { statSync } from "node:fs";
import { release } from "node:os";
import { basename } from "node:path";
import { buildIdInNotes, ElfFile } from "../../binary/formats/elf.ts";
import { KERNEL_PATH } from "../../binary/module.ts";
import { buildIdRecord, type MadeRecords } from "../../import/perf-data/made-records.ts";
import { unlessDamaged } from "../../util/errors.ts";
import { smallFile, unlessFileProblem, withFile } from "../../util/files.ts";
import { kernelText, kernelTextHead } from "../../util/proc.ts";
import { Attribute } from "./attribute.ts";
import type { Outlet } from "./outlet.ts";

const MAPPING = /^(\w+)-(\w+) (.)(.)(.)(.) (\w+) (\w+):(\w+) (\d+) *(.*)$/gm;
const LOADED_MODULE = /^(\S+) (\d+) .* (0x0*[1-9a-f]\w*)/gm;
const TOP_OF_MEMORY = 2n ** 64n - 1n;
/** Per-CPU symbols may come before the kernel's code. */
const KALLSYMS_HEADS = [1 << 12, 1 << 16, 1 << 20];

const hex = (digits: string): bigint => BigInt(`0x${digits}`);

/** Through one of its threads, since the first one's list is empty once that has ended. False if this one's is. */
export function describeProcess(pid: number, tid: number, made: MadeRecords, outlet: Outlet): boolean {
  const mappings = [...(kernelText(`/proc/${tid}/maps`) ?? "").matchAll(MAPPING)];
  const wantsData = new Attribute(outlet.events.all[0].attr).has("mmapData");
  const program = unlessFileProblem(() => statSync(`/proc/${tid}/exe`, { bigint: true }).ino);
  // A reader takes the first file for the program.
  const isProgram = (mapping: RegExpMatchArray): number => Number(BigInt(mapping[10]) === program);
  mappings.sort((a, b) => isProgram(b) - isProgram(a));
  for (const [, from, to, read, write, execute, sharing, offset, major, minor, number, path] of mappings) {
    if (execute !== "x" && !wantsData) continue;
    const [start, end, inode] = [hex(from), hex(to), BigInt(number)];
    const routes = [`map_files/${start.toString(16)}-${end.toString(16)}`, `root${path}`, "exe"];
    outlet.madeUp(
      made.mapping({
        ...{ pid, start, end, fileOffset: hex(offset), path: path || "//anon" },
        ...{
          isReadable: read === "r",
          isWritable: write === "w",
          isExecutable: execute === "x",
          isShared: sharing === "s",
        },
        inode: { major: Number(hex(major)), minor: Number(hex(minor)), number: inode },
        buildId: inode ? routes.map((route) => buildIdAt(`/proc/${tid}/${route}`, inode)).find(Boolean) : undefined,
      }),
    );
  }
  return mappings.length > 0;
}

function buildIdAt(path: string, inode: bigint): string | undefined {
  return unlessFileProblem(() =>
    withFile(path, (file) => (file.inode === inode ? new ElfFile(file).buildId() : undefined)),
  );
}

/** Where addresses are hidden, the kernel's is 0 and its modules are left out. */
export function describeKernel(made: MadeRecords, outlet: Outlet): void {
  const identify = (path: string, notesPath: string): void => {
    const notes = smallFile(notesPath);
    const id = notes && unlessDamaged(() => buildIdInNotes(notes));
    if (id) outlet.header(buildIdRecord({ path, buildId: id, kernel: true }));
  };
  const [, address = "0", anchor = "_text"] = firstOfKernelCode() ?? [];
  identify(KERNEL_PATH, "/sys/kernel/notes");
  const modules = [...(kernelText("/proc/modules") ?? "").matchAll(LOADED_MODULE)];
  const start = hex(address);
  const end = modules
    .map((module) => BigInt(module[3]))
    .reduce((end, at) => (at > start && at < end ? at : end), TOP_OF_MEMORY);
  outlet.madeUp(made.kernelMapping(KERNEL_PATH + anchor, start, end, start));
  const paths = modules.length > 0 ? modulePaths() : undefined;
  for (const [, name, size, at] of modules) {
    const path = paths?.get(name) ?? `[${name}]`;
    identify(path, `/sys/module/${name}/notes/.note.gnu.build-id`);
    outlet.madeUp(made.kernelMapping(path, BigInt(at), BigInt(at) + BigInt(size), 0n));
  }
}

function firstOfKernelCode(): RegExpMatchArray | undefined {
  for (const bytes of KALLSYMS_HEADS) {
    const head = kernelTextHead("/proc/kallsyms", bytes) ?? "";
    const found = head.match(/^(\w+) \w (_text)\n/m) ?? head.match(/^(\w+) \w (_stext)\n/m);
    if (found) return found;
  }
  return undefined;
}

/** By the name that the kernel gives each. */
function modulePaths(): Map<string, string> {
  const folder = `/lib/modules/${release()}`;
  const files = kernelText(`${folder}/modules.dep`)?.match(/^[^:\n]+/gm) ?? [];
  return new Map(
    files.map((file) => [
      basename(file)
        .replace(/\.ko.*/, "")
        .replaceAll("-", "_"),
      `${folder}/${file}`,
    ]),
  );
}
