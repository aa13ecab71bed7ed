import fc from "fast-check";
import { expect, test } from "vitest";
import { InputError } from "../../src/util/errors.ts";
import { addressOf, parse, stackOf, tally } from "./support.ts";

const SETTINGS = { seed: 6, numRuns: 120 };
const COMMS = ["", "7", "x", "dd", "cc1", "Web Content", "a [1]", "# 3", "#hash", "k/2:1H", "C2 Compiler 0", "né: é"];
const SYMBOLS = [
  "main",
  "f1",
  "add",
  "operator()",
  "ns::f(int, char const*) const",
  "std::function<void (int)>::operator()(int)",
  "Ljava/util/Map;::get",
  "LazyCompile:*run (/app/a.js:3)",
  "RegExp:[(a-z]+",
  "(anonymous namespace)::go",
];
const MODULES = [
  "/bin/a",
  "/opt/My App (x86)/a;b.so",
  "/tmp/lib.so (deleted)",
  "[kernel.kallsyms]",
  "/a) b/c",
  "[vdso]",
];

const frames = fc.record({
  address: fc.oneof(fc.bigInt(0n, 0xffffn), fc.bigInt(0n, 2n ** 64n - 1n)).map((value) => value.toString(16)),
  symbol: fc.constantFrom(...SYMBOLS),
  offset: fc.nat(),
  module: fc.constantFrom(...MODULES),
});
const samples = fc.array(
  fc.record({
    comm: fc.constantFrom(...COMMS),
    pid: fc.nat(4_000_000),
    tid: fc.nat(4_000_000),
    cpu: fc.nat(999),
    time: fc.bigInt(0n, 2n ** 63n),
    period: fc.integer({ min: 1, max: 2 ** 40 }),
    event: fc.constantFrom("cycles:u", "cpu-clock", "sched:sched_switch", "cpu/event=0x3c/"),
    frames: fc.array(frames, { minLength: 1, maxLength: 6 }),
  }),
  { minLength: 1, maxLength: 5 },
);
const flag = fc.boolean();
const choices = fc.record({
  pid: flag,
  cpu: flag,
  time: flag,
  period: flag,
  offset: flag,
  oneLine: flag,
  payload: flag,
});

const DISGUISES = {
  none: (text) => text,
  "no last blank": (text) => text.trimEnd(),
  windows: (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`,
  colour: (text) => text.replace(/^.+$/gm, "\x1b[1;31m$&\x1b[m"),
  quoted: (text) => `On Monday you wrote:\n${text.replace(/^/gm, "> > ")}\nAny ideas?\n`,
  fenced: (text) => `Here is what I get.\n\n\`\`\`text\n${text.trimEnd().replaceAll("\t", "    ")}\n\`\`\`\nThanks\n`,
};
const delivery = fc.tuple(fc.constantFrom(...Object.keys(DISGUISES)), fc.constantFrom(1, 7, 64, 1 << 16));
const read = (text, [disguise, chunkSize]) => parse(DISGUISES[disguise](text), chunkSize);
const pad = (value, width, filler = " ") => String(value).padStart(width, filler);
const timeOf = (sample) => (BigInt(sample.timeHigh) << 32n) + BigInt(sample.timeLow);

function printScript(sample, shown) {
  const frame = ({ address, symbol, offset, module }) =>
    `${pad(address, 16)} ${symbol}${shown.offset ? `+0x${offset.toString(16)}` : ""} (${module})`;
  const fields = [
    shown.oneLine ? pad(sample.comm, 16) : sample.comm,
    shown.pid ? `${pad(sample.pid, 5)}/${String(sample.tid).padEnd(5)}` : pad(sample.tid, 5),
    shown.cpu && `[${pad(sample.cpu, 3, "0")}]`,
    shown.time && `${pad(sample.time / 10n ** 9n, 5)}.${pad(sample.time % 10n ** 9n, 9, "0")}:`,
    shown.period && pad(sample.period, 10),
    `${sample.event}:`,
    shown.payload && "prev_comm=a b prev_pid=12 [120] ==> (1, 2)",
  ];
  const head = fields.filter((field) => field !== false).join(" ");
  if (shown.oneLine) return `${head}  ${frame(sample.frames[0])}\n`;
  return `${head} \n${sample.frames.map((one) => `\t${frame(one)}\n`).join("")}\n`;
}

function printDump({ comm, pid, tid, time, period, frames }) {
  const chain = ["fffffffffffffe00", ...frames.map(({ address }) => address)];
  return [
    "\n0x480@perf.data [0x50]: event: 9\n.\n. ... raw event: size 80 bytes",
    ".  0000:  09 00 00 00 02 00 50 00 51 b5 02 2f 35 7f 00 00  ......P.Q../5...\n",
    `${time} 0x480 [0x50]: PERF_RECORD_SAMPLE(IP, 0x2): ${pid}/${tid}: 0x${chain[1]} period: ${period} addr: 0`,
    `... FP chain: nr:${chain.length}`,
    ...chain.map((address, index) => `..... ${pad(index, 2)}: ${pad(address, 16, "0")}`),
    ` ... thread: ${comm}:${tid}\n ...... dso: /bin/a\n`,
  ].join("\n");
}

function printTrace({ comm, tid, time, frames }) {
  const head = `${pad(time / 10n ** 6n, 6)}.${pad((time / 1000n) % 1000n, 3, "0")} ( 0.069 ms): ${comm}/${tid}`;
  const chain = frames.map(({ symbol, module }) => `${" ".repeat(39)}${symbol} (${module})\n`);
  return `${head} openat(dfd: CWD, filename: /a/1 b(c)) = 3\n${chain.join("")}`;
}

/** Each sample is an entry whose graph forks after the leaf, once for each of its other frames. */
function printReport(list, callersFirst) {
  const total = list.reduce((sum, sample) => sum + sample.frames.length, 0);
  const share = (count) => `${((100 * count) / total).toFixed(2)}%`;
  const entries = list.map(({ frames }) => {
    const graph = frames.map((_, index) => {
      const names = [frames[0].symbol, ...frames.slice(1, index + 1).map(({ symbol }) => symbol), "_start"];
      const [first, ...rest] = callersFirst ? names.toReversed() : names;
      const lines = [`|--${share(1)}--${first}`, ...rest.map((name) => `|          ${name}`), "|"];
      return lines.map((line) => `            ${line}\n`).join("");
    });
    return `   ${pad(share(frames.length), 7)}  a  a  [.] ${frames[0].symbol}\n            |\n${graph.join("")}\n`;
  });
  return `# Samples: ${total}  of event 'cycles'\n#\n${entries.join("")}`;
}

test("perf script, with any choice of fields", async () => {
  const property = fc.asyncProperty(samples, choices, delivery, async (list, shown, how) => {
    const { samples: got, info } = await read(list.map((sample) => printScript(sample, shown)).join(""), how);
    const frame = ({ address, symbol, offset, module }) => [address, symbol, shown.offset ? offset : undefined, module];
    expect(
      got.map((sample) => [
        sample.task,
        [timeOf(sample), sample.period, info.events[sample.event].name],
        sample.frames.map((one) => [addressOf(one), one.symbol, one.symbolOffset, one.module]),
      ]),
    ).toEqual(
      list.map(({ comm, pid, tid, cpu, time, period, event, frames }) => [
        { comm: comm || undefined, pid: shown.pid ? pid : -1, tid, cpu: shown.cpu ? cpu : -1 },
        [shown.time ? time : 0n, shown.period ? period : 1, event],
        frames.slice(0, shown.oneLine ? 1 : undefined).map(frame),
      ]),
    );
  });
  await fc.assert(property, SETTINGS);
});

test("perf script -D", async () => {
  const property = fc.asyncProperty(samples, delivery, async (list, how) => {
    const { samples: got } = await read(list.map(printDump).join(""), how);
    expect(got.map((s) => [s.task.comm, s.task.pid, s.task.tid, timeOf(s), s.period, s.frames.map(addressOf)])).toEqual(
      list.map((s) => [s.comm, s.pid, s.tid, s.time, s.period, s.frames.map(({ address }) => address)]),
    );
  });
  await fc.assert(property, SETTINGS);
});

test("perf trace", async () => {
  const property = fc.asyncProperty(samples, delivery, async (list, how) => {
    const { samples: got } = await read(list.map(printTrace).join(""), how);
    const names = ({ frames }) => frames.map(({ symbol, module }) => [symbol, module]);
    expect(got.map((sample) => [sample.task.comm ?? "", sample.task.tid, timeOf(sample), names(sample)])).toEqual(
      list.map((sample) => [sample.comm, sample.tid, sample.time - (sample.time % 1000n), names(sample)]),
    );
  });
  await fc.assert(property, SETTINGS);
});

test("perf report, in either order", async () => {
  const property = fc.asyncProperty(samples, flag, delivery, async (list, callersFirst, how) => {
    const { samples: got } = await read(printReport(list, callersFirst), how);
    const expected = list.flatMap(({ frames }) =>
      frames.map((_, index) => ({ count: 1, frames: [...frames.slice(0, index + 1), { symbol: "_start" }] })),
    );
    expect(tally(got)).toEqual(tally(expected, stackOf));
  });
  await fc.assert(property, SETTINGS);
});

test("damaged text gives samples or a clear error", async () => {
  const junk = fc.oneof(
    fc.string(),
    fc.constantFrom("\n", "\t", "%", "--", "(", ")", "9".repeat(400), " ".repeat(9000)),
  );
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(40), junk), { maxLength: 8 });
  const property = fc.asyncProperty(samples, choices, edits, async (list, shown, changes) => {
    const forms = [(sample) => printScript(sample, shown), printDump, printTrace].flatMap((print) => list.map(print));
    let text = forms.join("") + printReport(list, shown.cpu);
    for (const [at, cut, put] of changes)
      text = text.slice(0, at % text.length) + put + text.slice((at % text.length) + cut);
    const outcome = await parse(text).catch((error) => error);
    if (outcome instanceof Error) expect(outcome).toBeInstanceOf(InputError);
    else expect(outcome.samples.every(({ count }) => Number.isSafeInteger(count) && count > 0)).toBe(true);
  });
  await fc.assert(property, SETTINGS);
});
