import { beforeAll, describe, expect, test } from "vitest";
import { perf, perfRefused, program, record, run, scratchFolder } from "../support/tools.ts";
import { expectSameOrRefused, RUNS } from "./disguises.ts";
import { addressOf, parse, tally } from "./support.ts";

const folder = scratchFolder();

describe.skipIf(perfRefused)("what perf prints", () => {
  let expected = { samples: [] };
  const print = (...args) => parse(perf(folder, [...args, "-i", "calls.data"]));
  const addresses = ({ samples }) => samples.map((sample) => sample.frames.map(addressOf));
  const ofProgram = ({ samples }) => tally(samples.filter(({ frames }) => /^(spin|right)$/.test(frames[0].symbol)));

  beforeAll(async () => {
    run("gcc", ["-O0", "-g", program("text-calls.c"), "-o", "two words"], { cwd: folder });
    record(folder, "calls.data", ["-g", "--sample-cpu", "--all-user"], ["./two words"]);
    expected = await print("script");
  });

  test("the default fields", () => {
    const count = perf(folder, ["script", "-i", "calls.data", "-F", "tid"]).trim().split("\n").length;
    expect(expected.samples).toHaveLength(count);
    expect(ofProgram(expected)["spin < inner < left < main < __libc_start_call_main"]).toBeGreaterThan(count / 5);
    expect(expected.samples.at(-1).task.comm).toBe("two words");
  });

  test.each(
    [
      ["script", "--header", "--show-mmap-events"],
      ["script", "-F", "comm,tid,event,ip,sym"],
      ["script", "-D"],
      ["report", "--stdio", "--no-children"],
      ["report", "--stdio", "-n", "-g", "fractal,callee"],
    ].map((args) => [args.join(" "), args]),
  )("%s gives the same samples however it is mailed", async (_, args) => {
    const paragraphs = perf(folder, [...args, "-i", "calls.data"])
      .replace(/^\. .*\n/gm, "")
      .split("\n\n");
    expect(
      await expectSameOrRefused(paragraphs.slice(0, args[1] === "-D" ? 80 : 20).join("\n\n"), RUNS),
    ).toBeGreaterThan(0.9);
  });

  const FIELDS = ["ip", "ip,sym", "ip,dso", "comm,ip,sym", "tid,ip", "period,ip,sym", "event,ip,sym", "cpu,ip"].concat([
    "time,period,ip",
    "comm,tid,period,event,ip,sym,dso",
    "+srcline",
    "+misc,+pid",
    "+insn,+insnlen",
    "+flags",
  ]);
  test.each(FIELDS)("-F %s", async (fields) => {
    const got = await print("script", "-F", fields);
    expect([addresses(got), got.unreadLines]).toEqual([addresses(expected), 0]);
    const oneLine = await print("script", "-G", "-F", fields);
    const pageOffsets = ({ samples }) => samples.map(({ frames }) => frames[0].low & 0xfff);
    expect([pageOffsets(oneLine), oneLine.unreadLines]).toEqual([pageOffsets(expected), 0]);
    expect(oneLine.samples.some((sample) => sample.hasChain)).toBe(false);
  });

  test("the header and side-band records", async () => {
    const got = await print("script", "--header", "--show-mmap-events", "--show-task-events", "--show-round-events");
    // To show rounds, perf prints the samples as they lie in the file, one CPU after another.
    expect([addresses(got).sort(), got.unreadLines]).toEqual([addresses(expected).sort(), 0]);
    expect(got.info).toMatchObject({ arch: run("uname", ["-m"]).trim(), events: [{ userStacks: "fp" }] });
    expect(got.mappings.find(({ path }) => path === `${folder}/two words`)).toMatchObject({ executable: true });
    const { tid } = expected.samples[0].task;
    expect(got.tasks).toContainEqual(["comm", tid, tid, "two words", true]);
  });

  test.each(["script", "report"])("%s -D", async (command) => {
    const got = await print(command, "-D");
    const outline = ({ samples }) => samples.map(({ frames }) => frames.map((frame) => frame.low & 0xfff));
    expect([outline(got), got.unreadLines]).toEqual([outline(expected), 0]);
  });

  const GRAPHS = ["graph,0,callee", "graph,0,caller", "fractal,0,callee", "fractal,0,caller", "flat,0,callee"].concat([
    "folded,0,caller,function,count",
    "graph,0,callee,function,period",
    "graph,0,callee,address",
  ]);
  const REPORTS = [
    ...GRAPHS.map((graph) => ["--no-children", "-g", graph]),
    ["--children", "-g", "graph,0,caller"],
    ["--no-children", "-n", "--sort", "sym", "-g", "graph,0,callee"],
    ["--no-children", "--sort", "comm", "-g", "graph,0,callee"],
  ];
  test.each(REPORTS.map((options) => [options.join(" ")]))("report %s", async (options) => {
    const got = await print("report", "--stdio", ...options.split(" "));
    expect([ofProgram(got), got.firstUnread]).toEqual([ofProgram(expected), undefined]);
    expect(got.samples.reduce((sum, { count }) => sum + count, 0)).toBe(expected.samples.length);
  });
});
