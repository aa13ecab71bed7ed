/** A probe at an offset from another build would land inside an instruction, or on the wrong line. */
import { existsSync } from "node:fs";
import { buildIdInNotes } from "../../../binary/formats/elf.ts";
import { InputError, unlessDamaged, type Warn } from "../../../util/errors.ts";
import { smallFile } from "../../../util/files.ts";
import type { Target } from "../probe/target.ts";

export function requireRunning({ path, elf, module }: Target, warn: Warn): void {
  if (module && !existsSync(`/sys/module/${module}/initstate`))
    throw new InputError(`the module ${module} is not loaded; run: modprobe ${module}`);
  const notes = smallFile(module ? `/sys/module/${module}/notes/.note.gnu.build-id` : "/sys/kernel/notes");
  const [running, own] = [notes && unlessDamaged(() => buildIdInNotes(notes)), elf.buildId()];
  const what = module ? "loaded module" : "running kernel";
  if (!running && !own) warn(`there is no build id to show that ${path} is the ${what}`);
  else if (running !== own)
    throw new InputError(`${path} is not the ${what}: its build id is ${own ?? "missing"}, not ${running ?? "none"}`);
}
