import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { PathFinder } from "../../src/live/trace/syscall/error-path.ts";
import { Failures } from "../../src/live/trace/syscall/failures.ts";
import { invocationTree } from "../../src/live/trace/syscall/invocations.ts";
import { scratchFolder } from "../support/tools.ts";
import { compiledKernel } from "./compiled-kernel.ts";

const folder = scratchFolder();
const AS_INT = 0xfffffffen;
const AS_LONG = 0xfffffffffffffffen;

function compiled(name, flags) {
  const routines = compiledKernel(join(folder, name), "kernel-swallows.c", [...flags, "-gbtf"]);
  const named = (wanted) => routines.named(wanted)[0];

  /** Each failure is the calls that led to it, outermost first, and its result. */
  return (root, ret, failures, probed = ["lookup", "cleanup", "find"]) => {
    const hits = failures.map(([calls, bits]) => {
      const chain = [root, ...calls.split(" ")].map(named);
      const steps = chain
        .slice(1)
        .map((callee, at) => chain[at].body().steps.find((one) => one.target === callee.start));
      const stack = steps.filter(({ action }) => action === "call").map(({ end }) => end);
      return { kind: "failed", routine: chain.at(-1), bits, stack };
    });
    const plan = { returns: new Set(probed.map(named)), sites: new Map(), isCut: false };
    const tree = invocationTree(routines, plan, named(root), hits);
    const { path, because, unprobed } = new PathFinder(new Failures(routines), plan).pathOf(tree, ret);
    return {
      path: path.map(({ routine, isUncertain }) => routine.name + (isUncertain ? "?" : "")).join(" "),
      because: because.map(({ routine, ret }) => `${routine.name}=${ret}`).join(" "),
      unprobed: unprobed.map(({ name }) => name).join(" "),
    };
  };
}

describe.each([
  ["gcc-O2", ["-O2"]],
  ["gcc-Os", ["-Os"]],
  ["gcc-frames", ["-O2", "-fno-omit-frame-pointer"]],
])("the path of an error, in code from %s", (name, flags) => {
  const explain = compiled(name, flags);
  const only = (path) => ({ path, because: "", unprobed: "" });

  test("goes from an int into a long, and from a pointer into an int", () => {
    expect(explain("passes_on", -2, [["lookup", AS_INT]])).toEqual(only("lookup passes_on"));
    expect(explain("unwraps", -2, [["find", AS_LONG]])).toEqual(only("find unwraps"));
  });

  test("leaves out an equal error that was swallowed, before or after the true one", () => {
    expect(explain("swallows", -2, [["lookup", AS_INT]])).toEqual(only("swallows"));
    const both = [
      ["lookup", AS_INT],
      ["cleanup", AS_INT],
    ];
    expect(explain("cleans_up", -2, both)).toEqual(only("lookup cleans_up"));
    expect(explain("sometimes_swallows", -2, both)).toEqual(only("cleanup sometimes_swallows"));
  });

  test("starts where an error was translated, and gives the one before", () => {
    expect(explain("translates", -22, [["lookup", AS_INT]])).toEqual({ ...only("translates"), because: "lookup=-2" });
    expect(explain("asks", -1, [["allowed lookup", AS_INT]])).toEqual({
      ...only("asks"),
      because: "lookup=-2 allowed=0",
    });
  });

  test("is uncertain only where a function with no probe could have given the same", () => {
    expect(explain("sometimes_swallows", -2, [["lookup", AS_INT]]).path).toBe("lookup sometimes_swallows");
    expect(explain("sometimes_swallows", -2, [["lookup", AS_INT]], ["lookup"]).path).toBe("lookup sometimes_swallows?");
  });

  test("does not blame a tail call that an earlier round of a loop made", () => {
    const probed = ["lookup", "check", "tolerates"];
    const failures = [
      ["check tolerates lookup", AS_INT],
      ["check", AS_INT],
    ];
    expect(explain("loops", -2, failures, probed).path).toBe("check loops");
  });

  test("starts before a function that only gave back the error which it was handed", () => {
    const failures = [
      ["find", AS_LONG],
      ["uses", AS_INT],
    ];
    expect(explain("hands_on", -2, failures, ["find", "uses"]).path).toBe("find uses hands_on");
  });

  test("names the unprobed functions that can return this error", () => {
    expect(explain("passes_on", -2, [], []).unprobed).toBe("lookup");
    expect(explain("passes_on", -13, [], []).unprobed).toBe("");
  });
});
