import { readdirSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { kernelSetting } from "../../src/util/proc.ts";
import { lastStacksOf } from "../runtimes/chains.ts";
import { perfRefused, scratchFolder } from "../support/tools.ts";
import { CASES } from "./cases.ts";
import { fileOf, follow, kindOf, obstacleTo, REBUILDS } from "./follow.ts";
import { shareOf, shellIn, USERS } from "./shell.ts";

const folder = scratchFolder();
/** A cause with less than this share is a stray sample or two. */
const NOTABLE = 0.15;

const withoutOutput = ({ command }) => command?.replace(/ -o \S+| \S+\.data\b/, "");
const notable = (report) => report.findings.filter(({ cause }) => shareOf(report, cause) >= NOTABLE);

function expectCured(cause, before, cure, after) {
  const found = after.findings.map((finding) => `${finding.cause} ${finding.samples}`);
  const story = `${cure.text} ${cure.command}\ngave ${after.samples} samples, with ${found.join(", ")}`;
  expect(after.samples, story).toBeGreaterThan(10);
  if (shareOf(before, cause) > 0) expect(shareOf(after, cause), story).toBeLessThan(shareOf(before, cause) / 10);
  else
    expect(
      after.findings.map((finding) => finding.cause),
      story,
    ).not.toContain(cause);
  const grown = notable(after).filter(({ cause }) => shareOf(after, cause) > (shareOf(before, cause) || 0) + NOTABLE);
  expect(
    grown.map((finding) => finding.cause),
    story,
  ).toEqual([]);
  const isRecording = ["record", "rebuild"].includes(kindOf(cure));
  if (isRecording)
    expect(notable(after).flatMap(({ cures }) => cures.map(withoutOutput))).not.toContain(withoutOutput(cure));
}

/** Process ids come round again in one run, and a runtime cannot write over the map that another user left in /tmp. */
function removeMapsOf({ folder }) {
  for (const name of readdirSync(folder)) if (name.endsWith(".data")) lastStacksOf(folder, [name]);
}

/** As much as can be checked of a `sysctl` without running it. */
function expectToRaiseSetting(command) {
  const [, name, value] = /sysctl kernel\.(perf_event_max_\w+)=(\d+)/.exec(command) ?? [];
  if (name) expect(Number(value), command).toBeGreaterThan(kernelSetting(name));
}

describe.skipIf(perfRefused).each(USERS)("as %s, every printed cure cures", (user) => {
  const cases = CASES.filter(
    ({ users, recorder = user }) => (users?.includes(user) ?? true) && USERS.includes(recorder),
  );

  test.for(cases.map((fault) => [[fault.cause, fault.name ?? []].flat().join(": "), fault]))(
    "%s",
    async ([, fault], { skip }) => {
      const { cause, build = "", server, record, recorder, print } = fault;
      const shell = shellIn(folder, user);
      if (/\bnode\b/.test(`${build} ${record}`)) onTestFinished(() => removeMapsOf(shell));
      shell.run(build);
      if (server) onTestFinished(await shell.start(server));
      shell.run(record, recorder);
      if (print) shell.run(`${print} > ${fileOf(fault)}`);
      const before = shell.check(fileOf(fault));
      const finding = before.findings.find((finding) => finding.cause === cause);
      expect(finding, JSON.stringify(before)).toBeDefined();
      if (finding.samples > 0) expect(shareOf(before, cause)).toBeGreaterThan(NOTABLE);
      const { cures } = finding;
      expect(cures.map(kindOf), finding.advice).toEqual(expect.arrayContaining(fault.cures));
      expect(
        cures.map(kindOf).filter((kind) => kind !== "words" && !fault.cures.includes(kind)),
        finding.advice,
      ).toEqual([]);

      const rebuilds = (cure) => Number(REBUILDS.includes(kindOf(cure)));
      for (const cure of cures.filter((cure) => !obstacleTo(cure)).toSorted((a, b) => rebuilds(a) - rebuilds(b))) {
        const after = follow(shell, fault, cure);
        if (after) expectCured(cause, before, cure, after);
      }
      const left = cures.filter(obstacleTo);
      for (const { command } of left) expectToRaiseSetting(command);
      // So that the summary counts it.
      if (left.length > 0) skip(left.map((cure) => `not followed, as ${obstacleTo(cure)}: ${cure.command}`).join("\n"));
    },
  );
});
