import { type Binaries, mappedFileKey, type WrongBinaries } from "../../binary/code/binaries.ts";
import { type Site, SiteKind, type Sites } from "../../binary/code/sites.ts";
import { Role } from "../../binary/frames.ts";
import type { Module } from "../../binary/module.ts";
import type { Capture } from "../../import/capture/capture.ts";
import { remember } from "../../util/memo.ts";

type Tally = Record<"fits" | "misfits" | "outside" | "decoded" | "midInstruction" | "enough", number>;

const FEWEST_MISFITS = 3;
/** For a file that has the recorded build id, this many return addresses after a call settle the matter. */
const ENOUGH_FITS = 20;
/** So many sampled addresses of a file are looked for among its instructions, and so far into a function. */
const [MOST_DECODED, MOST_DECODED_BYTES] = [100, 1 << 14];

/**
 * Rejects files that no build id surely vouches for and whose code disagrees with the recording. In the right file, a
 * sampled address starts an instruction, and a supposed return address in mid-function nearly always follows a call.
 */
export function rejectWrongBinaries({ frames }: Capture, sites: Sites): WrongBinaries {
  const { binaries } = sites;
  const tallies = new Map<Module, Tally | undefined>();
  for (let frame = 0; frame < frames.size; frame++) {
    const module = frames.module(frame);
    const tally = remember(tallies, module, () => tallyFor(module, binaries));
    if (!tally || tally.fits > tally.enough) continue;
    const site = sites.of(frame);
    if (site.kind !== SiteKind.Code) continue;
    if (site.role === Role.Instruction) {
      tally.outside += Number(site.isJunk);
      if (!frames.printed.has(frame)) decodeUpTo(site, tally);
    } else if (!site.isJunk) tally.fits++;
    // A derailed walk picks up function pointers and pointers to constants, which prove nothing.
    else if (site.routine?.contains(site.address) && site.code?.routineAt(site.address)?.start !== site.address) {
      tally.misfits++;
    }
  }
  const wrong = new Map<string, string>();
  for (const [module, tally] of tallies) {
    const reason = (tally && objection(tally)) ?? replacement(module, binaries);
    if (!reason) continue;
    binaries.reject(module, reason);
    wrong.set(mappedFileKey(module), reason);
    sites.forget();
  }
  return wrong;
}

function decodeUpTo({ routine, address, wasWritable }: Site, tally: Tally): void {
  if (!routine || wasWritable || tally.decoded >= MOST_DECODED) return;
  const { code, start, end } = routine;
  tally.decoded++;
  if (code.arch.isMidInstruction?.(code.range(start, Math.min(end - start, MOST_DECODED_BYTES)), address))
    tally.midInstruction++;
}

function tallyFor(module: Module, binaries: Binaries): Tally | undefined {
  const isUnproven = binaries.isUnproven(module) || module.isRemapped;
  if (!isUnproven && !binaries.locator.wasTouched(module)) return undefined;
  return {
    fits: 0,
    misfits: 0,
    outside: 0,
    decoded: 0,
    midInstruction: 0,
    enough: isUnproven ? Infinity : ENOUGH_FITS,
  };
}

/** One path was two files in turn, and only one is at hand. perf took its build id from the last. */
function replacement(module: Module, { locator }: Binaries): string | undefined {
  let last = module;
  while (last.successor) last = last.successor;
  const elf = last === module ? undefined : locator.binary(module).elf;
  return elf && elf === locator.binary(last).elf ? "another file took its place during the recording" : undefined;
}

function objection({ fits, misfits, outside, decoded, midInstruction }: Tally): string | undefined {
  if (outside) return "samples fall outside its code";
  // A jump may skip an instruction's prefix, and data may lie among the code, so a few prove nothing.
  if (midInstruction >= FEWEST_MISFITS && 2 * midInstruction >= decoded)
    return `${midInstruction} of ${decoded} sampled addresses are in the middle of its instructions`;
  if (misfits < FEWEST_MISFITS || misfits <= 3 * fits) return undefined;
  return `${misfits} of ${misfits + fits} return addresses follow no call in it`;
}
