import { expect, test } from "vitest";
import { SourceMapFiles } from "../../src/binary/locate/source-maps.ts";
import { mappedScriptOf } from "../../src/binary/runtimes/node/names.ts";

const SCRIPT = "f()\n//# sourceMappingURL=app.js.map\n";
const MAP = JSON.stringify({ version: 3, sources: ["../src/app.ts"], names: [], mappings: "AAEA" });

function originalOf(running, files) {
  const maps = new SourceMapFiles((path) => files[path] && Buffer.from(files[path]), running ? "memory" : "files");
  if (running) maps.add(mappedScriptOf("/out/app.js", running));
  return maps.originalOf("/out/app.js", 1, 1);
}

test.each([SCRIPT, undefined])("a map beside its script is followed", (running) => {
  expect(originalOf(running, { "/out/app.js": `\uFEFF${SCRIPT}`, "/out/app.js.map": MAP })).toEqual({
    file: "/src/app.ts",
    line: 3,
    column: 1,
  });
});

test.each([
  ["was built again while it ran", { "/out/app.js": `g();${SCRIPT}`, "/out/app.js.map": MAP }],
  ["has lost its map", { "/out/app.js": SCRIPT }],
  ["has a damaged map", { "/out/app.js": SCRIPT, "/out/app.js.map": MAP.slice(0, 30) }],
])("a script that %s keeps its own lines", (_, files) => {
  expect(originalOf(SCRIPT, files)).toBeUndefined();
});
