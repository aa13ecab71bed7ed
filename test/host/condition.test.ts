import fc from "fast-check";
import { expect, test } from "vitest";
import { parseCondition } from "../../src/live/trace/why/condition.ts";

const vocabulary = {
  variables: new Map([
    ["ret", "integer"],
    ["size", "integer"],
    ["path", "string"],
    ["unread", "integer"],
  ]),
  constants: new Map([["BUSY", 5n]]),
};
const values = { ret: -22n, size: 2n ** 63n + 1n, path: 'a"b\n' };
const holds = (text) => parseCondition(text, vocabulary).holds((name) => values[name]);

test.each([
  ["ret<0", true],
  ["ret == -EINVAL", true],
  ["ret == -BUSY", false],
  ["size > 0x8000000000000000", true],
  ["size & 1 == 1", true],
  ["010 == 8", true],
  ["1 + 2 * 3 == 7 && 10 - 3 - 2 == 5", true],
  ["!ret || !(size % 2)", false],
  ['path == "a\\"b\\n"', true],
  ["path != NULL && path", true],
  ["unread == 1", undefined],
  ["!unread", undefined],
  ["unread == 1 || ret < 0", true],
  ["unread == 1 && ret > 0", false],
  ["size % 0", undefined],
])("%s is %s", (text, expected) => expect(holds(text)).toBe(expected));

test.each([
  ["", "ends where a value should be"],
  ["ret = 0", "use == to compare"],
  ["0 < ret < 5", "join comparisons with &&"],
  ["(ret", "not closed"],
  ["path < 3", "does not apply to a string"],
  ['path == "open', "expected a value"],
  ["ret < 1.5", "expected an operator"],
  ["constructor", "not among the values"],
  ["(".repeat(100_000), "more than 500 words"],
])("refuses bad condition %#", (text, message) => expect(() => holds(text)).toThrow(message));

test("any text gives an answer or a clear error", () => {
  const word = fc.constantFrom(...'ret path unread 0 09 0x "a" " \\ ( ) ! - + * % & | && || == != < >= = é'.split(" "));
  const answers = fc.property(fc.array(word), fc.constantFrom("", " "), (words, gap) => {
    try {
      holds(words.join(gap));
    } catch (error) {
      expect(error.name, error.stack).toBe("InputError");
    }
  });
  fc.assert(answers, { seed: 8, numRuns: 3000 });
});
