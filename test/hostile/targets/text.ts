/** Each form of text, as its tool prints it and as a mail delivers it. */
import { readdirSync, readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import fc from "fast-check";
import { perf, stackproof } from "../../support/tools.ts";
import { disguise, disguises } from "../../text/disguises.ts";
import { fixturePath } from "../../text/support.ts";
import { mutateText } from "../mutate.ts";
import { asText, inElf, save } from "./target.ts";

const PRINTERS = {
  "perf script": [
    "script",
    "script --show-mmap-events --show-task-events --header",
    "script -G",
    "script -F +misc,+pid",
  ],
  "perf -D": ["script -D"],
  "perf report": [
    "report --stdio",
    "report --stdio --no-children -n -g fractal,callee",
    "report --stdio --no-children -g flat,0,callee,address",
    "report --stdio --no-children -g folded,0,caller,function,count",
  ],
};
const TRACERS = {
  "bpftrace JSON": /json/,
  bpftrace: /^bpftrace/,
  folded: /-fd/,
  bcc: /^(bcc|libbpf)/,
  "perf -D": /-D/,
};
const KEPT_LINES = 400;
/** Beyond a paste's size, text is read as it streams by. */
const STREAMED_BYTES = 1.1e6;

export function textTargets(folder, subjects) {
  let files = 0;
  const text = (kind, subject, contents) =>
    asText(kind, { ...subject, isText: true, input: save(folder, `text/${++files}`, contents) });
  const printed = ({ input }, printer) => perf(folder, [...printer.split(" "), "--no-inline", "-i", input]);
  const excerpt = (subject, printer) =>
    printed(subject, printer)
      .replace(/^\. .*\n/gm, "")
      .split("\n", printer.startsWith("report") ? undefined : KEPT_LINES)
      .join("\n");
  const gcc = subjects["gcc-fp"];
  const withExe = { ...gcc, flags: ["--exe", gcc.uses] };
  const ledger = save(folder, "ledger", gunzipSync(readFileSync(fixturePath("ledger.gz"))));
  const traced = { flags: ["--exe", ledger], uses: ledger, functions: ["sum_rows", "main"] };
  const script = printed(gcc, "script");

  const scripts = ["gcc-fp", "gcc-dwarf", "clang-dwarf", "i386-fp", "stripped-fp"].map((name) =>
    text("perf script", subjects[name], excerpt(subjects[name], "script")),
  );
  const pastes = [
    ...Object.entries(PRINTERS).flatMap(([kind, printers]) =>
      printers.map((one) => text(kind, withExe, excerpt(gcc, one))),
    ),
    text("perf trace", traced, perfTrace(ledger)),
    text("folded", withExe, stackproof(folder, ["stacks", "--format", "folded", gcc.input]).stdout),
    ...readdirSync(fixturePath(""))
      .filter((name) => name.endsWith(".txt"))
      .map((name) => {
        const kind = Object.keys(TRACERS).find((kind) => TRACERS[kind].test(name)) ?? "perf script";
        // The newest perf traced another program, which is not at hand.
        const subject = name.startsWith("perf") ? { functions: ["read"] } : traced;
        return text(kind, subject, readFileSync(fixturePath(name)));
      }),
  ];
  const named = pastes.find(({ kind }) => kind === "bcc");
  return [
    ...scripts,
    ...pastes,
    ...pastes.map((paste) => ({ ...paste, kind: "mailed text", mutate: mutateMailed })),
    text("streamed text", gcc, script.repeat(Math.ceil(STREAMED_BYTES / script.length))),
    ...[scripts[0], named].flatMap((subject) => inElf(subject, subject.uses, "ELF of a text")),
  ];
}

function mutateMailed(original, random) {
  const [way] = fc.sample(disguises, { seed: random.below(2 ** 31), numRuns: 1 });
  return mutateText(Buffer.from(disguise(original.toString(), way)), random);
}

function perfTrace(program) {
  const chain = (...names) => names.map((name) => `${" ".repeat(39)}${name} (${program})\n`).join("");
  return [
    `     0.000 ledger/7 cpu-clock/call-graph=fp/()\n${chain("sum_rows", "audit", "main", "[0x10a1]")}`,
    `     0.412 ( 0.021 ms): ledger/7 read(fd: 3, count: 64)    = 64\n${chain("load_table", "import", "main")}`,
    "     0.597 (         ): ledger/7 wait4(upid: -1)      ...\n",
    `     0.597 (11.900 ms): ledger/7  ... [continued]: wait4())   = 10\n${chain("audit", "main")}`,
  ].join("");
}
