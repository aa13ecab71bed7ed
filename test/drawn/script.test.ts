import { expect, test } from "vitest";
import { analyze } from "../../src/judge/analyze.ts";
import { script } from "../../src/output/export/script.ts";
import { drawingBoard } from "../support/drawn/index.ts";

const program = drawingBoard()(`
  main:    frame, work
  handler: frame, work
`);

test.each(["walked", "copied"])("script gives a %s signal trampoline no offset into itself", async (method) => {
  const { path, options } = program[method]("handler sigreturn main");
  const analysis = await analyze(path, { ...options, keepSamples: true });
  let text = "";
  for await (const chunk of script(analysis, { weight: "samples" })) text += Buffer.from(chunk);
  analysis.close();
  expect(text).toMatch(/ sigreturn\+0x0 /);
});
