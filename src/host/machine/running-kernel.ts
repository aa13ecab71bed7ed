import { release } from "node:os";
import { archOfElf } from "../../arch/select.ts";
import { buildIdInNotes } from "../../binary/elf.ts";
import type { Kallsyms } from "../../binary/kallsyms.ts";
import { KernelCode } from "../../code/kernel/kernel-code.ts";
import { loadKernel } from "../../code/kernel/loaded.ts";
import { smallFile } from "../../input/files.ts";
import { findKernelImage } from "../../locate/kernel-image.ts";
import type { Places } from "../../locate/places.ts";
import type { Attempt } from "../../locate/search.ts";
import { unlessDamaged } from "../../util/errors.ts";

/** The running kernel's code, at the addresses in its `kallsyms`. It can be read until `places` is closed. */
export function runningKernelCode(places: Places, kallsyms: Kallsyms): { code?: KernelCode; attempts: Attempt[] } {
  const notes = smallFile("/sys/kernel/notes");
  const buildId = notes && unlessDamaged(() => buildIdInNotes(notes));
  const { image, attempts } = findKernelImage(places, { buildId, release: release() });
  const arch = image && archOfElf({ machine: image.machine, wordSize: 8 });
  const kernel = image && loadKernel(image, kallsyms);
  return { code: arch && kernel && new KernelCode(arch, kernel), attempts };
}
