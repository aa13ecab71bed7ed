import { Role } from "../../binary/frames.ts";
import { isIdentified } from "../../binary/locate/kernel.ts";
import { type BuilderServices, CaptureBuilder } from "../../import/capture/builder.ts";
import { ReadFrames } from "../../import/capture/read-frames.ts";
import type { PerfDataInput } from "../../import/open.ts";
import { RegisterAbi } from "../../import/records.ts";
import type { Readings } from "../../import/unwind/readings.ts";
import { listStoredStack } from "../../import/unwind/stored-stack.ts";
import { Unwinder } from "../../import/unwind/unwinder.ts";
import type { Workspace } from "../../import/workspace.ts";
import { lazy } from "../../util/memo.ts";
import { FixedStacks } from "./fixed-stacks.ts";
import type { Reader } from "./reader.ts";

export function servicesOf(
  workspace: Workspace,
  readings?: Readings,
  fixed = new FixedStacks(workspace.capture),
): BuilderServices {
  const { capture, locator, symbolizer, sites } = workspace;
  const readFrames = new ReadFrames(capture);
  const unwinder = new Unwinder(capture, sites, readFrames, readings);
  const mayOpenKernel = lazy(() => isIdentified(locator.recordedHost, locator.kernel()));
  return {
    unwind: (sample, process, into, row) =>
      sample.registerAbi === RegisterAbi.Unwound
        ? listStoredStack(sample, workspace, readFrames, process, into, row)
        : unwinder.unwind(sample, process, into, row),
    linkedCaller: (sample, process, leaf) => unwinder.linkedCaller(sample, process, leaf),
    annotate: (notes, list) => fixed.annotate(notes, list),
    wasRewritten: (record) => locator.wasRewritten(record),
    noteMapping: (record) => locator.noteMapping(record),
    addKernelSymbol: (start, name) => symbolizer.addKernelSymbol(start, name),
    kernelRoleAfter: (lower, address) =>
      (mayOpenKernel() ? sites.kernel() : undefined)?.roleAfter(lower, address) ?? Role.Return,
    hasDatedJit: (pid) => locator.jit.isDated(pid),
    jitEpoch: (module, address, timeNs) => locator.jit.epochAt(module, address, timeNs),
  };
}

export const PERF_DATA: Reader<PerfDataInput> = {
  recognises: (input) => input.kind === "perf.data",

  async read(input, workspace, { progress }) {
    const fixed = new FixedStacks(workspace.capture);
    const builder = new CaptureBuilder(workspace.capture, servicesOf(workspace, undefined, fixed));
    await input.read(builder, progress);
    builder.finish();
    return fixed.isEmpty ? undefined : fixed;
  },
};
