import { Role } from "../../binary/frames.ts";
import { isIdentified } from "../../binary/locate/kernel.ts";
import { CaptureBuilder } from "../../import/capture/builder.ts";
import type { PerfDataInput } from "../../import/open.ts";
import { Unwinder } from "../../import/unwind/unwinder.ts";
import { lazy } from "../../util/memo.ts";
import { FixedStacks } from "../fix/fixed-stacks.ts";
import type { Reader } from "./reader.ts";

export const PERF_DATA: Reader<PerfDataInput> = {
  recognises: (input) => input.kind === "perf.data",

  async read(input, { capture, locator, symbolizer, sites }, { progress }) {
    const unwinder = new Unwinder(capture, sites);
    const fixed = new FixedStacks(capture);
    const mayOpenKernel = lazy(() => isIdentified(locator.recordedHost, locator.kernel()));
    const builder = new CaptureBuilder(capture, {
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
