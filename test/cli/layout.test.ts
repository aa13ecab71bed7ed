import fc from "fast-check";
import { expect, test } from "vitest";
import { shortModule, shortName, table } from "../../src/output/terminal/layout.ts";

test.each([
  ["std::map<int, int>::at(int)", 40, "std::map<int, int>::at(int)"],
  [
    "std::vector<std::pair<int, long>, std::allocator<int> >::push_back(int const&)",
    30,
    "std::vector<…>::push_back(…)",
  ],
  ["(anonymous namespace)::parse(char const*, unsigned long)", 35, "(anonymous namespace)::parse(…)"],
  ["Table<Key, Value>::operator()(Key const&, unsigned long) const", 35, "Table<…>::operator()(…) const"],
  ["Stream::operator<<(std::basic_string<char> const&, long)", 25, "Stream::operator<<(…)"],
  ["run(void (*)(unsigned long, char const*), unsigned long)", 20, "run(…)"],
  ["merge<std::pair<int, std::vector<long> > >()", 30, "merge<std::pair<…> >()"],
  ["handleRequest (/srv/app/lib/routes/index.js:10)", 20, "handleRequest (…)"],
  ["a_very_long_function_name", 10, "…tion_name"],
  ["clear\x1b[2J", 40, "clear\\x1b[2J"],
])("%j in %i columns", (name, width, short) => {
  expect(shortName(name, width)).toBe(short);
});

test("any name fits its width, and is printable", () => {
  const name = fc.string({ unit: fc.constantFrom(..."<>(),:ab \n\x1b😀"), maxLength: 80, size: "max" });
  const check = (text, width) => {
    const short = shortName(text, width);
    expect(short.length).toBeLessThanOrEqual(width);
    expect(short).not.toMatch(/[\p{Cc}\p{Cs}]/u);
  };
  fc.assert(fc.property(name, fc.integer({ min: 2, max: 40 }), check), { seed: 1, numRuns: 500 });
});

test("a module is shown by its file's name", () => {
  expect(["/usr/lib/libc.so.6", "[vdso]", "[unknown]"].map(shortModule)).toEqual(["libc.so.6", "[vdso]", ""]);
});

test("colour does not move a column", () => {
  const paint = (text) => `<${text}>`;
  const rows = [
    [{ text: "7", right: true, paint }, { text: "leaf" }, { text: "app" }],
    [{ text: "120", right: true }, { text: "recurse" }, { text: "" }],
  ];
  expect(table(rows)).toEqual(["  <7>  leaf     app", "120  recurse"]);
});
