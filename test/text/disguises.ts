/** What mail programs, web pages and writers do to a tool's output. */
import fc from "fast-check";
import { expect } from "vitest";
import { InputError } from "../../src/util/errors.ts";
import { parse, stackOf, tally } from "./support.ts";

export const RUNS = Number(process.env.RUNS ?? 25);

const PROSE = [
  "Hi all,",
  "On Monday, 3 June 2024 at 10:15:02, Sam wrote:",
  "I tried it again; the same happens with 4",
  "add 5 to the limit, and face the result (see /etc/sysctl.conf)",
  "Here it is:",
  "The kernel is 6.1.0-18, and perf 6.1: both from the distribution.",
  "ffffffff82a10c40 d widget_table",
  "\tffffffff81000000 T _stext",
  "0000000000001139 <sum_rows>:",
  "    1139:\t48 89 e5             \tmov    %rsp,%rbp",
  "55d0c1a00000-55d0c1a01000 r--p 00000000 fd:01 131 /opt/ledger",
  "[  812.100010] RIP: 0010:pipe_write+0x1a/0x40",
  "for (i = 0; i < n; i++) total += 3",
  "tl;dr it only fails on 32",
  "It took 12.500000: far too long.",
  "  11c2 main+0x1f (/opt/ledger) is the frame that I mean",
  "  * fewer than n+1",
  "About 75.00% of it is in one place.",
  "Thanks",
  "Version 2",
  "$ uname -r",
  "-- ",
];

export const prose = fc
  .array(fc.constantFrom(...PROSE, ""), { minLength: 1, maxLength: 6 })
  .map((all) => all.join("\n"));

/** At spaces, as a mail program does: a word that is too long stays whole. */
function wrap(line, width) {
  const at = line.length > width ? line.lastIndexOf(" ", width) : -1;
  const cut = line.slice(0, Math.max(at, 0)).trim()
    ? at
    : line.length > width
      ? line.indexOf(" ", Math.max(width, line.search(/\S/)))
      : -1;
  return cut < 0 || !line.slice(cut).trim()
    ? [line]
    : [line.slice(0, cut), ...wrap(line.slice(cut).trimStart(), width)];
}

const escaped = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const isFrameLine = (line) => /^\s+\S*.*[a-z]{4}/.test(line) && !/^\s+(?:- |\.)|\d\.\d{3}/.test(line);

export const disguises = fc.record({
  width: fc.constantFrom(Infinity, 60, 72, 76, 78),
  remarks: fc.array(fc.tuple(fc.nat(), fc.constantFrom(" <--- this one", "  <== why is it here?", " ← wrong")), {
    maxLength: 2,
  }),
  quote: fc.constantFrom("", "> ", "> > ", ">> "),
  again: fc.constantFrom(undefined, "", "> "),
  isPage: fc.boolean(),
  before: prose,
  after: prose,
});

export function disguise(output, { width, remarks, quote, again, isPage, before, after }) {
  const lines = output.split("\n");
  const frames = [...lines.keys()].filter((at) => isFrameLine(lines[at]));
  for (const [at, remark] of frames.length ? remarks : []) lines[frames[at % frames.length]] += remark;
  const pasted = lines.flatMap((line) => wrap(line, width));
  const quoted = (prefix) => pasted.map((line) => prefix + line).join("\n");
  const reply = again === undefined ? [] : ["Later that day, Alex wrote:", "So this is what you get.", quoted(again)];
  const mail = [before, quoted(quote), after, ...reply].join("\n\n");
  return isPage ? `<html><body><pre>${escaped(mail)}</pre></body></html>\n` : mail;
}

export async function samplesIn(text) {
  const { samples, info } = await parse(text);
  return tally(samples, (sample) => `${info.events[sample.event].name} ${sample.task.comm}: ${stackOf(sample)}`);
}

/** Gives the share of the disguises that were read, rather than refused. */
export async function expectSameOrRefused(output, numRuns) {
  const expected = await samplesIn(output);
  let read = 0;
  const property = fc.asyncProperty(disguises, async (how) => {
    const got = await samplesIn(disguise(output, how)).catch((error) => error);
    if (got instanceof Error) return void expect(got).toBeInstanceOf(InputError);
    expect(got).toEqual(expected);
    read++;
  });
  await fc.assert(property, { seed: 19, numRuns });
  return read / numRuns;
}
