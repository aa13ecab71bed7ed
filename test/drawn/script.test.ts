import { expect, test } from "vitest";
import { loadProfile } from "../../src/judge/load.ts";
import { script } from "../../src/output/export/script.ts";
import { drawingBoard } from "../support/drawn/index.ts";

const program = drawingBoard()(`
  main:    frame, work
  handler: frame, work
`);

test.each(["walked", "copied"])("script gives a %s signal trampoline no offset into itself", async (method) => {
  const { path, options } = program[method]("handler sigreturn main");
  const profile = await loadProfile(path, options, { names: "functions", samples: "each" });
  let text = "";
  for await (const chunk of script(profile, { view: "recorded" })) text += Buffer.from(chunk);
  expect(text).toMatch(/ sigreturn\+0x0 /);
});
