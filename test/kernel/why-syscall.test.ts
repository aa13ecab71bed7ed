import { beforeAll, expect, test } from "vitest";
import { runInGuest } from "../../scripts/guest.mjs";
import { scratchFolder } from "../support/tools.ts";
import { failuresProgram, GUEST_FUNCTIONS, GUEST_TIMEOUT, resultsOf } from "./why-support.ts";

const folder = scratchFolder();
/** Under emulation a probe costs tens of milliseconds, so each run gets only as many as its cases need. */
const LIMITS = { openat: 200, ftruncate: 30, perf_event_open: 10, bind: 120, setsockopt: 30, write: 40 };

const SCRIPT = `${GUEST_FUNCTIONS}
echo 2 >/proc/sys/kernel/perf_event_paranoid
${Object.entries(LIMITS)
  .map(
    ([name, limit]) => `keep ${name} stackproof why --syscall ${name} --max-probes ${limit} --json -- failures ${name}`,
  )
  .join("\n")}
keep dry stackproof why --syscall ftruncate --max-probes 100 --dry-run --json -- touch /out/ran
keep typo stackproof why --syscall opnat -- true

failures wait-then-kill & target=$!
(await watching attached.err; touch /tmp/go) &
keep attached stackproof why --syscall kill --when 'ret == -EPERM && pid == 1' -p $target

(await ready interrupted.out; kill -INT -$(cat pid)) &
keep interrupted setsid sh -c 'echo $$ >pid; exec stackproof why --syscall kill -- sh -c "failures kill; echo ready; sleep 999"'
`;

let guest: Awaited<ReturnType<typeof runInGuest>>;
beforeAll(async () => {
  guest = await runInGuest(folder, SCRIPT, { files: failuresProgram(folder), seconds: GUEST_TIMEOUT / 1000 });
}, GUEST_TIMEOUT);

const functions = (steps = []) => steps.map((step) => step.function);
const origins = (calls) => calls.map(({ errno, path }) => [errno, path[0]?.function]);

/** The program's own calls, without the dynamic linker's. */
function callsTo(name) {
  const { status, err, calls } = resultsOf(guest, name);
  expect(status, err).toBe(0);
  return calls().filter(({ stack }) => !stack?.[0].module.includes("ld-linux"));
}

test("opening another user's file fails in generic_permission, for want of a capability", () => {
  const call = callsTo("openat").at(-1);
  expect(call).toMatchObject({ syscall: "openat", ret: -13, errno: "EACCES", args: { filename: "/tmp/private" } });
  expect(call.path.slice(0, 3)).toEqual(
    ["generic_permission", "inode_permission", "may_open"].map((name) => ({ function: name, ret: -13 })),
  );
  expect(call.path.at(-1).function).toBe("__x64_sys_openat");
  expect(functions(call.because).slice(-2)).toEqual(["security_capable", "capable_wrt_inode_uidgid"]);
  expect(call.unprobed).toBeUndefined();
  expect(call.stack.map(({ symbol }) => symbol)).toEqual(expect.arrayContaining(["open_files", "main"]));
});

test("follows errors in pointers, and through a file system's own functions", () => {
  expect(origins(callsTo("openat")).slice(0, -1)).toEqual([
    ["EEXIST", "path_openat"],
    ["ENOENT", "step_into"],
    ["ENOTDIR", "link_path_walk"],
    ["EISDIR", "may_open"],
    ["ENOENT", "proc_pident_lookup"],
    ["EFAULT", "strncpy_from_user"],
  ]);
});

test("ftruncate fails in do_ftruncate, or in the file system's hook", () => {
  const calls = callsTo("ftruncate");
  expect(calls.map(({ call }) => call)).toEqual([2, 4, 5]);
  expect(origins(calls)).toEqual([
    ["EINVAL", "do_ftruncate"],
    ["EINVAL", "do_ftruncate"],
    ["EPERM", "shmem_setattr"],
  ]);
});

test("tells seccomp from perf_event_paranoid", () => {
  const [paranoid, refused, trapped] = callsTo("perf_event_open");
  expect(origins([paranoid])).toEqual([["EACCES", "perf_allow_kernel"]]);
  expect([paranoid.stoppedBy, paranoid.incomplete]).toEqual([undefined, undefined]);
  expect(refused).toMatchObject({ call: 2, errno: "EPERM", stoppedBy: "seccomp", path: [] });
  expect(trapped).toMatchObject({ call: 3, ret: null, stoppedBy: "seccomp" });
});

test("follows a socket's protocol", () => {
  expect(origins(callsTo("bind"))).toEqual([
    ["EADDRINUSE", "inet_csk_get_port"],
    ["EADDRINUSE", "unix_bind"],
    ["EACCES", "__inet_bind"],
  ]);
});

test("follows a function that ends by jumping through a pointer", () => {
  const [{ call, errno, path }] = callsTo("setsockopt");
  expect([call, errno]).toEqual([2, "ENOPROTOOPT"]);
  expect(functions(path).join(" ")).toMatch(/\btcp_setsockopt sock_common_setsockopt do_sock_setsockopt/);
});

test("names the callee of a pointer even with few probes, and says when the origin may lie below it", () => {
  const calls = callsTo("write");
  expect(origins(calls).slice(0, 3)).toEqual([
    ["EPIPE", "pipe_write"],
    ["ENOSPC", "write_full"],
    ["EBADF", "vfs_write"],
  ]);
  expect(calls[1].unprobed).toBeUndefined();
  expect(calls[3].errno).toBe("EDESTADDRREQ");
  expect(calls[3].unprobed).toContain("inet_sendmsg");
});

test("watches a running process", () => {
  const { status, out } = resultsOf(guest, "attached");
  expect(status).toBe(0);
  expect(out).toMatch(/^1 of 1 call to kill met.*kill\(pid=1, sig=0\).*check_kill_permission.*signal_when_told/s);
});

test("keeps threads and children apart, groups like calls, and shows them after Ctrl-C", () => {
  const { status, out, err } = resultsOf(guest, "interrupted");
  expect(status, err).toBe(0);
  expect(err).toMatch(/setting \d+ kernel probes/);
  expect(out).toContain("300 of 450 calls to kill");
  const groups = out.matchAll(/and (\d+) more: kill returned \S+ (\w+).*\n.*\n.*\n +(\w+) +<- first/g);
  expect([...groups].map(([, more, errno, origin]) => `${8 + Number(more)} ${errno} ${origin}`).sort()).toEqual([
    "100 EPERM check_kill_permission",
    "100 ESRCH kill_pid_info_type",
    "50 EPERM check_kill_permission",
    "50 ESRCH kill_pid_info_type",
  ]);
});

test("a dry run lists a bounded number of probes, and runs nothing", () => {
  const [{ probes, definitions, functions }] = resultsOf(guest, "dry").calls();
  expect(definitions).toHaveLength(probes);
  expect(probes).toBeLessThanOrEqual(100);
  expect(functions).toEqual(expect.arrayContaining(["do_ftruncate", "apparmor_file_truncate", "setattr_prepare"]));
  expect(() => guest.read("ran")).toThrow();
});

test("suggests the name that was meant", () => {
  expect(resultsOf(guest, "typo")).toMatchObject({ status: 2, err: expect.stringContaining("did you mean openat") });
});

test.each([...Object.keys(LIMITS), "dry", "attached", "interrupted"])("leaves no probe or setting: %s", (name) => {
  expect(resultsOf(guest, name).isClean).toBe(true);
});
