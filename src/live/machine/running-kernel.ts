import { release } from "node:os";
import { archOfElf } from "../../binary/arch/select.ts";
import { KernelCode } from "../../binary/code/kernel/kernel-code.ts";
import { loadKernel } from "../../binary/code/kernel/loaded.ts";
import { buildIdInNotes } from "../../binary/formats/elf.ts";
import type { Kallsyms } from "../../binary/formats/kallsyms.ts";
import { findKernelImage } from "../../binary/locate/kernel-image.ts";
import type { Places } from "../../binary/locate/places.ts";
import type { Attempt } from "../../binary/locate/search.ts";
import { unlessDamaged } from "../../util/errors.ts";
import { smallFile } from "../../util/files.ts";

/** The running kernel's code, at the addresses in its `kallsyms`. It can be read until `places` is closed. */
export function runningKernelCode(places: Places, kallsyms: Kallsyms): { code?: KernelCode; attempts: Attempt[] } {
  const notes = smallFile("/sys/kernel/notes");
  const buildId = notes && unlessDamaged(() => buildIdInNotes(notes));
  const { image, attempts } = findKernelImage(places, { buildId, release: release() });
  const arch = image && archOfElf({ machine: image.machine, wordSize: 8 });
  const kernel = image && loadKernel(image, kallsyms);
  return { code: arch && kernel && new KernelCode(arch, kernel), attempts };
}
