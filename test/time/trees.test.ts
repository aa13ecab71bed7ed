import { expect, test } from "vitest";
import { stacks, top } from "../../src/index.ts";
import { isPlumbing } from "../../src/profile/plumbing.ts";
import { stackproof } from "../support/tools.ts";
import { during, MS, scripts } from "./script.ts";

const { folder, save } = scripts();
const saveStacks = (...all) => save(all.map((stack, ms) => ({ ms, stack })));
const outline = ({ function: name, total, children }) => [`${name} ${total / MS}`, ...children.map(outline)];

async function shown(file, options) {
  const [all, warnings] = [[], []];
  const onWarning = (text) => text.includes("--hide") && warnings.push(text);
  for await (const { frames } of stacks(file, { ...options, onWarning }))
    all.push(frames.map(({ symbol }) => symbol).join(" "));
  return [...all, ...warnings];
}

const FILE = saveStacks("copy@libstdc++.so.6 parse_all parse main", "alloc@libc.so.6 parse main", "lost@libc.so.6");

test.each([
  ["parse", ["copy parse_all main", "alloc main", "lost"]],
  ["^pa", ["copy main", "alloc main", "lost"]],
  ["*_all", ["copy parse main", "alloc parse main", "lost"]],
  ["libstdc++", ["parse_all parse main", "alloc parse main", "lost"]],
  ["libc.so.6", ["copy parse_all parse main", "parse main", "lost"]],
  ["[vdso]", ["copy parse_all parse main", "alloc parse main", "lost", "--hide [vdso] matches no function or module"]],
])("--hide %s", async (pattern, expected) => {
  expect(await shown(FILE, { hide: [pattern] })).toEqual(expected);
});

test("what is hidden is charged to its caller", async () => {
  const { functions, total } = await top(FILE, { hide: ["copy|alloc|parse_all"] });
  expect([total, functions[0].function, functions[0].self]).toEqual([3 * MS, "parse", 2 * MS]);
});

test("--hide-runtime leaves the program's functions, and a scheduler that has nothing else to be charged to", async () => {
  const [join, wait] = ["rayon_core::join::join_context", "rayon_core::registry::WorkerThread::wait_until_cold"];
  const file = saveStacks(
    ["app::shade", join, "app::row", join, wait, join, "app::row", join, "start_thread"],
    [join, "app::row", join, "start_thread"],
    ["crossbeam_deque::deque::Stealer<T>::steal", wait, "start_thread"],
  );
  expect(await shown(file, { hideRuntime: true })).toEqual([
    "app::shade app::row start_thread",
    "app::row start_thread",
    "crossbeam_deque::deque::Stealer<T>::steal start_thread",
  ]);
  expect((await shown(FILE, { hideRuntime: true })).at(-1)).toMatch(/hid nothing/);
});

test.each([
  ["<rayon::iter::map::MapFolder<C,F> as rayon::iter::plumbing::Folder<T>>::consume", true],
  ["<core::slice::iter::Iter<T> as core::iter::traits::iterator::Iterator>::fold", false],
  ["<&mut core::iter::adapters::map::Map<I,F> as core::iter::traits::iterator::Iterator>::next", true],
  ["<alloc::boxed::Box<F,A> as core::ops::function::FnOnce<Args>>::call_once", true],
  ["<std::sys::thread::unix::Thread>::new::thread_start", true],
  ["tokio::runtime::task::harness::Harness<T,S>::poll", true],
  ["void std::__invoke_impl<void, void (*)(int), int>(std::__invoke_other, void (*&&)(int), int&&)", true],
  ["std::function<void (int)>::operator()(int) const", true],
  ["<app::Rows as core::iter::traits::iterator::Iterator>::next", false],
  ["<app::Fetch as core::future::future::Future>::poll", false],
  ["app::run(std::function<void (int)>)", false],
  ["std::panicking::begin_panic", false],
  ["tokio::net::tcp::stream::TcpStream::poll_read_priv", false],
  ["core::slice::sort::recurse", false],
])("%s is plumbing: %s", (name, expected) => {
  expect(isPlumbing(name)).toBe(expected);
});

test("--by shapes the trees, --depth bounds them, and --sort orders the rows", async () => {
  const file = save([
    ...during(0, 3, "alloc@libc.so grow@libvec.so push@libvec.so main"),
    ...during(3, 4, "alloc@libc.so main", { pid: 9, tid: 9, comm: "child" }),
  ]);
  const callers = async (options) => outline((await top(file, { callers: "alloc", ...options })).callers);
  expect(await callers({ depth: 1 })).toEqual(["alloc 4", ["grow 3"], ["main 1"]]);
  expect(await callers({ by: "module", depth: 2 })).toEqual([
    "alloc 4",
    ["/nowhere/libvec.so 3", ["/nowhere/app 3"]],
    ["/nowhere/app 1", ["[unknown: missing-binary] 1"]],
  ]);
  expect(await callers({ by: "process", depth: 2 })).toEqual([
    "alloc 4",
    ["[app 7] 3", ["grow 3"]],
    ["[child 9] 1", ["main 1"]],
  ]);
  const { functions, order } = await top(FILE, { sort: "total" });
  expect([order, ...functions.slice(0, 2).map((row) => row.function)]).toEqual(["total", "parse", "main"]);
});

test("long chains and start-up are folded unless a depth is given, and piped names stay whole", () => {
  const name = `std::vector<${"long, ".repeat(30)}int>::grow()`;
  const chain = Array.from({ length: 20 }, (_, at) => `step${at}`);
  const file = saveStacks([name, ...chain, "main", "__libc_start_call_main", "__libc_start_main", "_start"]);
  const tree = (...flags) => stackproof(folder, ["top", file, "--callers", "grow", ...flags]).stdout;
  expect(tree()).toContain(name);
  expect(tree()).toMatch(/← step2 .*\n.*← … 16 more\n.*← step19 .*\n.*← main .*\n.*← \[start-up\]/);
  expect(tree("--depth", "30").match(/←/g)).toHaveLength(25);
});
