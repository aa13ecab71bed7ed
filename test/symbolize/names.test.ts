import { describe, expect, test } from "vitest";
import { displayName, publicAlias } from "../../src/binary/symbolize/names.ts";

describe("displayName", () => {
  test.each([
    ["_Z8allocatem", "allocate(unsigned long)"],
    ["_ZL8allocatemb", "allocate(unsigned long, bool)"],
    ["_Z3fooi.llvm.12345", "foo(int)"],
    ["_ZdlPv@@GLIBCXX_3.4", "operator delete(void*)"],
    ["memcpy@GLIBC_2.2.5", "memcpy"],
    ["_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"],
    ["_RNvCs1234_7mycrate3foo", "mycrate::foo"],
    ["_Z3sumIJilEEDTfrplfp_EDpT_", "decltype (({parm#1}+...)) sum<int, long>(int, long)"],
    ["_Zjunk", "_Zjunk"],
    ["_int_malloc", "_int_malloc"],
  ])("%s is %s", (symbol, shown) => expect(displayName(symbol)).toBe(shown));

  test("a name that would expand to gigabytes stays mangled, and the next one still works", () => {
    let bomb = "_Z1f1a";
    for (let level = 0; level < 32; level++) {
      const previous = level === 0 ? "S_" : `S${(2 * level - 1).toString(36).toUpperCase()}_`;
      bomb += `1bI${previous}${previous}E`;
    }
    expect(displayName(bomb)).toBe(bomb);
    expect(displayName("_Z1fv")).toBe("f()");
  });
});

test.each([
  ["malloc", "local __GI___libc_malloc, global __libc_malloc, global malloc"],
  ["write", "global __write, weak write, local __libc_write"],
  ["free", "global cfree@GLIBC_2.2.5, global free, global __libc_free"],
])("%s is the public alias", (wanted, list) => {
  const aliases = list.split(", ").map((alias) => ({ binding: alias.split(" ")[0], name: alias.split(" ")[1] }));
  expect(publicAlias(aliases).name).toBe(wanted);
});
