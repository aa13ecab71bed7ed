import type { PerfDataInput } from "../../input/open.ts";
import { isIdentified } from "../../locate/kernel.ts";
import { ProfileBuilder } from "../../profile/builder.ts";
import { Role } from "../../profile/frames.ts";
import { Unwinder } from "../../unwind/unwinder.ts";
import { lazy } from "../../util/memo.ts";
import type { Reader } from "../reader.ts";
import { FixedStacks } from "./fixed-stacks.ts";

export const PERF_DATA: Reader<PerfDataInput> = {
  recognises: (input) => input.kind === "perf.data",

  async read(input, { profile, locator, symbolizer, sites }, { progress }) {
    const unwinder = new Unwinder(profile, sites);
    const fixed = new FixedStacks(profile);
    const mayOpenKernel = lazy(() => isIdentified(locator.recordedHost, locator.kernel()));
    const builder = new ProfileBuilder(profile, {
      unwind: (sample, process, into, row) => unwinder.unwind(sample, process, into, row),
      linkedCaller: (sample, process, leaf) => unwinder.linkedCaller(sample, process, leaf),
      annotate: (notes, list) => fixed.annotate(notes, list),
      wasRewritten: (record) => locator.wasRewritten(record),
      noteMapping: (record) => locator.noteMapping(record),
      addKernelSymbol: (start, name) => symbolizer.addKernelSymbol(start, name),
      kernelRoleAfter: (lower, address) =>
        (mayOpenKernel() ? sites.kernel() : undefined)?.roleAfter(lower, address) ?? Role.Return,
      hasDatedJit: (pid) => locator.jit.isDated(pid),
      jitEpoch: (module, address, timeNs) => locator.jit.epochAt(module, address, timeNs),
    });
    await input.read(builder, progress);
    builder.finish();
    return fixed.isEmpty ? undefined : fixed;
  },
};
