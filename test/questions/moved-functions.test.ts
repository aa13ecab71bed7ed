import { expect, test } from "vitest";
import { matchScriptFunctions } from "../../src/query/moved-functions.ts";

/** A function is `name:line:column`, with `path#` before it if that is not /app.js. No name is an anonymous one. */
function sideOf(text, checksum) {
  return text.split(" ").map((word) => {
    const [, module = "/app.js", name, line, column] = /^(?:(.*)#)?(\w*):(\d+):(\d+)$/.exec(word);
    const functions = { line: [Number(line)], column: [Number(column)] };
    const place = { word, module, functionId: 0, function: name || `(anonymous) app.js:${line}` };
    return { place, profile: { functions, sourceChecksums: { [module]: checksum } } };
  });
}

/** For each function before: what it became, or `-`. */
function fates(before, after, checksum?) {
  const sides = [before, after].map((text) => sideOf(text, checksum));
  const matched = matchScriptFunctions([sides[0], sides[1]]);
  const rows = new Set(matched.values());
  expect(new Set([...rows].map((row) => JSON.stringify(row))).size).toBe(rows.size);
  const counterpartOf = (old) => sides[1].find(({ place }) => matched.get(place) === matched.get(old.place));
  return sides[0].map((old) => counterpartOf(old)?.place.word ?? "-").join(" ");
}

test.each([
  ["a comment above", ":1:1 :2:14", ":1:1 :3:14", ":1:1 :3:14"],
  ["each lands where the next was", ":1:1 :2:9 :3:9 :4:9", ":1:1 :3:9 :4:9 :5:9", ":1:1 :3:9 :4:9 :5:9"],
  ["an edit in the middle", ":2:9 f:5:1 :8:9", ":2:9 f:15:1 :18:9", ":2:9 f:15:1 :18:9"],
  ["one has no sample afterwards", ":2:9 :4:9 :9:9", ":5:9 :12:9", ":5:9 - :12:9"],
  ["others were sampled, where nothing moved", "f:2:1 :4:9 g:20:1", "f:2:1 :9:9 g:20:1", "f:2:1 - g:20:1"],
  ["an edit earlier in its line", "f:2:1 :4:9 g:20:1", "f:2:1 :4:15 g:20:1", "f:2:1 :4:15 g:20:1"],
  ["minified namesakes", "t:1:10 t:1:50 t:1:200", "t:1:17 t:1:57 t:1:207", "t:1:17 t:1:57 t:1:207"],
  ["named functions change places", "f:2:1 g:9:1", "g:2:1 f:7:3", "f:7:3 g:2:1"],
  [
    "files of one name in another checkout",
    "/old/a/app.js#f:2:1 /old/b/app.js#f:2:1",
    "/new/b/app.js#f:2:1 /new/a/app.js#f:2:1",
    "/new/a/app.js#f:2:1 /new/b/app.js#f:2:1",
  ],
])("a script's functions are matched: %s", (_, before, after, expected) => {
  expect(fates(before, after)).toBe(expected);
});

test("nothing moves in a file that is known to be the same", () => {
  expect(fates(":1:1 :2:14 run:5:3", ":1:1 :3:14 run:9:3", "same")).toBe(":1:1 - -");
});
