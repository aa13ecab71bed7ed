// Kinds of call, each in turn for a fixed CPU time. A line `// a > b c` says that a calls only b and c of this file.
const { Worker, isMainThread } = require("node:worker_threads");

// main > repeat
// repeat > awaiting classes recursing throwing mapping generating matching sorting tiny working
// awaiting > fetchRow storeRow
// fetchRow > decode
// storeRow > encode
function decode(s) {
  for (let i = 0; i < 3000; i++) s = (s * 31 + i) % 1000003; // hot
  return s;
}
function encode(s) {
  for (let i = 0; i < 1000; i++) s = (s * 17 + i) % 1000003; // hot
  return s;
}
async function fetchRow(n) {
  await null;
  return decode(n);
}
async function storeRow(n) {
  await new Promise(setImmediate);
  return encode(n);
}
async function awaiting() {
  for (let n = 0; n < 100; n++) await storeRow(await fetchRow(n));
}

// classes > Square area size
// Square > Shape
// Shape > build
// area > size
function build(s) {
  for (let i = 0; i < 300; i++) s = (s * 13 + i) % 1000003; // hot
  return s;
}
class Shape {
  constructor(n) {
    this.n = build(n);
  }
  get size() {
    let s = this.n;
    for (let i = 0; i < 300; i++) s = (s * 11 + i) % 1000003; // hot
    return s;
  }
}
class Square extends Shape {
  constructor(n) {
    super(n + 1);
  }
  area() {
    return this.size * 2;
  }
}
function classes() {
  let sum = 0;
  for (let n = 0; n < 300; n++) sum += new Square(n).area();
  return sum;
}

// recursing > even
// even > odd
// odd > even
function even(n) {
  return n < 2 ? n : odd(n - 1) + odd(n - 2);
}
function odd(n) {
  return n < 2 ? n : even(n - 1) + even(n - 2);
}
function recursing() {
  return even(24);
}

// throwing > attempt
// attempt > fail
function fail(n) {
  throw new Error(`no ${n}`);
}
function attempt(n) {
  try {
    fail(n);
  } catch {
    return n;
  }
}
function throwing() {
  for (let n = 0; n < 200; n++) attempt(n);
}

// mapping > scale keep add
const NUMBERS = Array.from({ length: 5000 }, (_, n) => (n * 7919) % 5003);
function scale(s) {
  for (let i = 0; i < 20; i++) s = (s * 7 + i) % 1000003; // hot
  return s;
}
const keep = (n) => n % 3 > 0;
const add = (a, b) => a + b;
function mapping() {
  return NUMBERS.map(scale).filter(keep).reduce(add);
}

// generating > outer
// outer > inner
// inner > step
function step(s) {
  for (let i = 0; i < 10; i++) s = (s * 5 + i) % 1000003; // hot
  return s;
}
function* inner() {
  for (let n = 0; n < 5000; n++) yield step(n);
}
function* outer() {
  yield* inner();
}
function generating() {
  let sum = 0;
  for (const n of outer()) sum += n;
  return sum;
}

// matching > words parse
// words > upper
const TEXT = JSON.stringify(NUMBERS.map((n) => ({ name: `item ${n}` })));
const upper = (word) => word.toUpperCase();
function words() {
  return TEXT.replace(/[a-z]+ \d+/g, upper);
}
function parse() {
  return JSON.parse(TEXT);
}
function matching() {
  return words().length + parse().length;
}

// sorting > order
const order = (a, b) => a - b;
function sorting() {
  return [...NUMBERS].sort(order);
}

// tiny > hash
function hash(s) {
  for (let i = 0; i < 8; i++) s = (s * 3 + i) % 1000003; // hot
  return s;
}
function tiny() {
  let s = 1;
  for (let n = 0; n < 20000; n++) s = hash(s);
  return s;
}

// working > crunch
function crunch(s) {
  for (let i = 0; i < 30000; i++) s = (s * 19 + i) % 1000003; // hot
  return s;
}
function working() {
  return crunch(1);
}

async function repeat(kind, seconds) {
  const start = process.cpuUsage();
  while (process.cpuUsage(start).user < seconds * 1e6) exports.kept = await kind();
}
async function main(seconds) {
  if (!isMainThread) return repeat(working, seconds);
  for (const kind of [awaiting, classes, recursing, throwing, mapping, generating, matching, sorting, tiny])
    await repeat(kind, seconds);
  new Worker(__filename, { argv: [seconds] });
}
main(Number(process.argv[2]));
