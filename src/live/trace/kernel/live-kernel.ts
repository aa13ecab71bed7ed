/** What the running kernel tells of itself with no debug package: its symbols, its code and its types. */
import { release } from "node:os";
import { Btf } from "../../../binary/formats/btf.ts";
import { Kallsyms, type KernelSymbol } from "../../../binary/formats/kallsyms.ts";
import { Places } from "../../../binary/locate/places.ts";
import type { Address } from "../../../util/address.ts";
import { InputError, type Warn } from "../../../util/errors.ts";
import { namesIn, smallFile, unlessFileProblem } from "../../../util/files.ts";
import { runningKernelCode } from "../../machine/running-kernel.ts";
import { KernelMemory } from "./memory.ts";

const BTF_FOLDER = "/sys/kernel/btf";

export interface LiveKernel {
  symbols: Kallsyms;
  /** By module, with the kernel's own as `vmlinux`. Empty for a kernel that was built without BTF. */
  types: Map<string, Btf>;
  bytesAt(address: Address, length: number): Uint8Array;
  close(): void;
}

export function openLiveKernel(warn: Warn): LiveKernel {
  const symbols = unlessFileProblem(() => new Kallsyms(smallFile("/proc/kallsyms") ?? new Uint8Array(0)));
  if (!symbols) {
    throw new InputError("/proc/kallsyms shows no addresses: run this with sudo, with kernel.kptr_restrict below 2");
  }
  const memory = unlessFileProblem(() => new KernelMemory()) ?? bootImage(symbols, warn);
  const types = readTypes();
  if (types.size === 0) warn("this kernel has no BTF, so calls through pointers are followed only one level down");
  return { symbols, types, bytesAt: (address, length) => memory.bytesAt(address, length), close: () => memory.close() };
}

function bootImage(symbols: Kallsyms, warn: Warn): Pick<LiveKernel, "bytesAt" | "close"> {
  const places = new Places({});
  const { code } = runningKernelCode(places, symbols);
  if (!code) {
    places.opened.close();
    const cure = process.geteuid?.() === 0 ? `put its image at /boot/vmlinuz-${release()}` : "run this with sudo";
    throw new InputError(`cannot read the kernel's code from /proc/kcore or from /boot: ${cure}`);
  }
  warn("/proc/kcore cannot be read, so the code comes from /boot, without modules or the hooks that are set at boot");
  return { bytesAt: code.kernel.bytesAt, close: () => places.opened.close() };
}

function readTypes(): Map<string, Btf> {
  const types = new Map<string, Btf>();
  for (const name of new Set(["vmlinux", ...namesIn(BTF_FOLDER)])) {
    const bytes = smallFile(`${BTF_FOLDER}/${name}`);
    const btf = bytes && unlessFileProblem(() => new Btf(bytes, types.get("vmlinux")));
    if (btf) types.set(name, btf);
    else if (name === "vmlinux") break;
  }
  return types;
}

/**
 * An address as `kprobe_events` takes it: by its function's name if no other has that, and by the kernel's start,
 * for when a variable has it.
 */
export function kprobePlaces(symbols: Kallsyms, { name, address: start }: KernelSymbol, address: Address): string[] {
  const byName = symbols.named(name).length === 1 ? [`${name}+${address - start}`] : [];
  return [...byName, `_stext+${address - symbols.named("_stext")[0].address}`];
}
