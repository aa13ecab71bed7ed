/** Source lines and inlined functions in the running kernel, where its vmlinux is at hand. */
import { release } from "node:os";
import { type DwarfFrame, framesOf, InlineIndex } from "../../../binary/formats/dwarf/inlines.ts";
import type { Kallsyms } from "../../../binary/formats/kallsyms.ts";
import { type LocateOptions, Locator } from "../../../binary/locate/locator.ts";
import { KERNEL_PATH, type Module } from "../../../binary/module.ts";
import type { RecordingInfo } from "../../../profile/recording-info.ts";
import type { Address } from "../../../util/address.ts";
import { unlessDamaged, type Warn } from "../../../util/errors.ts";
import { remember } from "../../../util/memo.ts";

export interface KernelLines {
  /** Innermost first, ending with the physical function. Empty where nothing is known. */
  at(address: Address): DwarfFrame[];
  isAvailable: boolean;
  close(): void;
}

export function openKernelLines(symbols: Kallsyms, options: LocateOptions, warn: Warn): KernelLines {
  const info: RecordingInfo = {
    format: "none",
    kernelRelease: release(),
    events: [],
    buildIds: [],
    lostSamples: 0,
    skippedRecords: new Map(),
  };
  const locator = new Locator(info, options, warn);
  const buildId = locator.recordedHost.runningKernelId();
  if (buildId) info.buildIds.push({ path: KERNEL_PATH, buildId, kernel: true });
  const module: Module = { id: 0, kind: "kernel", path: KERNEL_PATH };
  const text = locator.binary(module).elf?.section(".text");
  const dwarf = locator.dwarf(module);
  const index = dwarf && new InlineIndex(dwarf);
  const slide = (symbols.named("_stext")[0]?.address ?? Number.NaN) - (text?.address ?? Number.NaN);
  const frames = new Map<Address, DwarfFrame[]>();
  return {
    at: (address) =>
      remember(frames, address, () => unlessDamaged(() => index && framesOf(index.placeAt(address - slide))) ?? []),
    isAvailable: index !== undefined,
    close: () => locator.close(),
  };
}
