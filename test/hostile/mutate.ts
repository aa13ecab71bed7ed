/** Seeded damage to files. A region is `[offset, length]`. */
import { createHash } from "node:crypto";

export function randomFrom(seed) {
  let count = 0;
  const below = (limit) => createHash("md5").update(`${seed}/${count++}`).digest().readUIntLE(0, 6) % limit;
  return { below, pick: (list) => list[below(list.length)] };
}

const EDGES = [0, 7, 8, 15, 16, 24, 31, 32, 47, 53, 63, 64].flatMap((bit) => [
  1n << BigInt(bit),
  (1n << BigInt(bit)) - 1n,
]);
const CONTEXT_MARKERS = [-32n, -128n, -512n, -640n, -2048n, -2176n, -2560n];

/** Changes one number of 1 to 8 bytes, which is how most fields are stored. */
function changeNumber(bytes, { below, pick }) {
  const width = pick([1, 1, 2, 4, 4, 8, 8]);
  const place = () => bytes.subarray(width * below(Math.ceil(bytes.length / width))).subarray(0, width);
  const read = (field) => Buffer.concat([field], 8).readBigUInt64LE();
  const field = place();
  const value = pick([
    () => read(field) ^ (1n << BigInt(below(8 * width))),
    () => read(field) + BigInt(pick([1, 8]) * (below(33) - 16)),
    () => BigInt(below(2 ** 32)),
    () => pick(EDGES),
    () => pick(CONTEXT_MARKERS),
    // A neighbour's value is a plausible address or offset, which gets past the first checks.
    () => read(place()),
    () => read(place()),
  ])();
  Buffer.from(BigUint64Array.of(value).buffer).copy(field);
}

function changeRun(bytes, { below, pick }) {
  const run = bytes.subarray(below(bytes.length)).subarray(0, 1 + below(64));
  if (below(2)) run.fill(pick([0, 0xff, 0x80, 0x1b]));
  else bytes.copy(run, 0, below(bytes.length));
}

export function mutateBytes(original, regions, random) {
  const bytes = Buffer.from(original);
  for (let left = random.pick([1, 2, 4, 16, 64]); left > 0; left--) {
    const [offset, length] = random.pick(regions);
    (random.below(8) ? changeNumber : changeRun)(bytes.subarray(offset, offset + length), random);
  }
  return random.below(40) ? bytes : bytes.subarray(0, random.below(bytes.length));
}

const WORDS = [
  "",
  "0",
  "-1",
  "f".repeat(16),
  "9".repeat(400),
  "(",
  ")",
  "+0x",
  "[unknown]",
  "(inlined)",
  "\x1b[2J",
  "|",
  "--",
  ...["1e999", "100.01%", "...", "__proto__", "constructor"],
  ...[";", ",", ":", "[", "]", "{", '"', "\\", "\\u001b", "\r", "\0", "\xc2\x9b", "\xe2\x80\xae", " ".repeat(3000)],
];

const NUMBERS = ["0", "1", "-1", "0.5", "4294967296", ...[15, 16, 25, 400].map((digits) => "9".repeat(digits))];

export function mutateText(original, { below, pick }) {
  const lines = original.toString("latin1").split("\n");
  const changeWord = (line) => {
    const words = line.split(/\b/);
    return words.with(below(words.length), below(2) ? pick(WORDS) : pick(pick(lines).split(/\b/))).join("");
  };
  const changeDigits = (line) => line.replace(/\b\d+\b/g, (digits) => (below(3) ? digits : pick(NUMBERS)));
  for (let left = pick([1, 2, 4, 16, 64]); left > 0; left--) {
    const at = below(lines.length);
    const line = lines[at];
    const replacements = [[line, line], [pick(lines)], [line.slice(below(80))], [line.slice(0, below(80))], [""]];
    lines.splice(at, 1, ...(below(3) ? [pick([changeWord, changeDigits])(line)] : pick(replacements)));
  }
  return Buffer.from(lines.join("\n"), "latin1");
}

const VALUES = [null, true, 0, -1, 1.5, 1e300, "", "..", "/", "\0", "\x1b[2J", "x".repeat(5000), [], [[]], {}];

/** Changes values rather than syntax, so that the result still parses. */
export function mutateJson(original, { pick }) {
  const root = JSON.parse(original);
  const placesIn = (parent) =>
    Object.entries(parent).flatMap(([key, value]) => [
      { parent, key, value },
      ...(value && typeof value === "object" ? placesIn(value) : []),
    ]);
  for (let left = pick([1, 1, 2, 4]); left > 0; left--) {
    const places = placesIn(root);
    const { parent, key } = pick(places);
    parent[key] = structuredClone(pick([pick(VALUES), pick(VALUES), pick(places).value, undefined]));
  }
  return Buffer.from(JSON.stringify(root));
}
