import fc from "fast-check";
import { expect, test } from "vitest";
import { readCodeName, runtimeOf } from "../../src/binary/runtimes/index.ts";

test.each([
  ["py::Cart.total:/srv/my app/cart.py", { name: "Cart.total", file: "/srv/my app/cart.py", kind: "interpreted" }],
  ["py::<module>:/srv/cart.py", { name: "<module> cart.py", file: "/srv/cart.py" }],
  [
    "JS:*total /srv/cart.js:12:7",
    { name: "total", file: "/srv/cart.js", definedAt: { line: 12, column: 7 }, kind: "function" },
  ],
  [
    "JS:+'get size file:///srv/my app/cart.mjs:3:1",
    { name: "get size", file: "/srv/my app/cart.mjs", definedAt: { line: 3 } },
  ],
  ["LazyCompile:~read node:fs:600:13", { name: "read", file: "node:fs", kind: "interpreted" }],
  ["JS:^ /srv/cart.js:1:1", { name: "(anonymous) cart.js:1", frame: "by-call" }],
  ["JS:*spin [eval]:1:14", { name: "spin", file: "[eval]", definedAt: { line: 1 } }],
  ["JS:*f /srv/node_modules/a/node_modules/@b/c/x.js:1:1", { package: "@b/c" }],
  ["py::f:/usr/lib/python3/dist-packages/numpy/core/x.py", { package: "numpy" }],
  ["long App$$Lambda$14/0x00007f3c1c000a00.applyAsLong(long)", { name: "App$$Lambda.applyAsLong(long)" }],
  ["Builtin:ArrayMap", { kind: "stub" }],
  ["int[] shop.Cart$Line.totals(java.lang.String, int)", { name: "shop.Cart$Line.totals(java.lang.String, int)" }],
  ["Interpreter", { kind: "interpreter" }],
  ["itable stub", { kind: "stub", frame: "none" }],
  [
    "instance class List`1<int32> [Shop] Shop.Cart::Lines(string[])[OptimizedTier1]",
    { name: "Shop.Cart::Lines(string[])" },
  ],
  ["int32 [Shop] Shop::scan(int32)[OptimizedTier1OSR]", { name: "Shop::scan(int32)", frame: "continued" }],
  ["$lists:sort/1", { name: "lists:sort/1", kind: "function" }],
  ["'Elixir.Enum':'-map/2-lists^map/1-0-'/2-CodeInfoPrologue", { name: "'Elixir.Enum':'-map/2-lists^map/1-0-'/2" }],
])("%s", (symbol, expected) => {
  expect(readCodeName(symbol)).toMatchObject(expected);
});

test.each(["main", "std::vector<int>::push_back(int const&)", "TRACE_3::loop.lua:12", "julia_total_42"])(
  "%s is no known runtime's",
  (symbol) => expect(readCodeName(symbol)).toBeUndefined(),
);

test("a name that is read is never empty", () => {
  const pieces = fc.constantFrom("py::", "JS:", "*", "~", " ", ":", "/", "1", "a", "::", "(", ")", "[a]", ".", "$");
  const property = fc.property(
    fc.array(pieces, { maxLength: 12 }),
    (parts) => readCodeName(parts.join(""))?.name !== "",
  );
  fc.assert(property, { seed: 16, numRuns: 3000 });
});

test.each([
  [["/usr/bin/python3.13t"], "python"],
  [["/opt/app/server", "/usr/lib/libpython3.12.so.1.0"], "python"],
  [["/usr/bin/java", "/usr/lib/libjvm.so (deleted)", "/usr/lib/libpython3.12.so.1.0"], "java"],
  [["/usr/bin/erl", "/bin/dash"], "erlang"],
  [["/opt/app/Shop", "/opt/app/Shop.runtimeconfig.json"], "dotnet"],
  [["/usr/bin/python-config-tool", "/usr/bin/nodemon"], undefined],
])("%j is run by %s", (paths, id) => {
  expect(runtimeOf(paths)?.id).toBe(id);
});
