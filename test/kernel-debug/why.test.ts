import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { guestKernel, runInGuest } from "../../scripts/guest.mjs";
import { failuresProgram, GUEST_FUNCTIONS, GUEST_TIMEOUT, resultsOf } from "../kernel/why-support.ts";
import { scratchFolder, stackproof } from "../support/tools.ts";

const folder = scratchFolder();
const { vmlinux, debugRoot, release } = guestKernel({ debug: true });
const loop = join(debugRoot, `usr/lib/debug/lib/modules/${release}/kernel/drivers/block/loop.ko`);
const VMLINUX = `/usr/lib/debug/boot/vmlinux-${release}`;

/** With jump labels, static calls, locks, warnings, retpolines, user accesses, cold parts, clones and shared names. */
const FUNCTIONS = `do_ftruncate vfs_read do_dentry_open security_file_open pipe_poll tcp_ack_snd_check __inet_bind
  ip_rcv sock_def_readable __wake_up_common hrtimer_try_to_cancel _raw_spin_lock_irqsave kfree_skb_partial do_pipe2
  __do_sys_brk futex_wake ext4_file_open shmem_setattr exc_page_fault strncpy_from_user start_kernel m_show
  kill_ok_by_cred cap_capable`.split(/\s+/);
const UNPROBEABLE = ["exc_page_fault", "strncpy_from_user", "start_kernel"];
const probed = new Map();

function probe(binary, name) {
  const result = stackproof(folder, ["probe", binary, name, "--statements", "--format", "tracefs"]);
  probed.set(name, { ...result, lines: result.stdout.split("\n").filter(Boolean) });
}

const SCRIPT = `${GUEST_FUNCTIONS}
keep unloaded stackproof why /loop.ko loop_control_ioctl -- true
modprobe loop
keep function stackproof why ${VMLINUX} do_ftruncate --when 'ret < 0' -- failures ftruncate
keep pointer stackproof why ${VMLINUX} do_filp_open --when 'ret == -EACCES' --json -- failures openat
keep module stackproof why /loop.ko lo_ioctl --when 'ret < 0' --json -- losetup -d /dev/loop0
keep lines stackproof why --syscall ftruncate --max-probes 30 --json -- failures ftruncate
while read -r line; do echo "$line" >>$T/kprobe_events || echo "$line"; done </definitions >refused
wc -l <$T/kprobe_events >accepted
echo 1 >$T/events/stackproof/enable
failures ftruncate; failures bind; failures openat
echo 0 >$T/events/stackproof/enable
grep -c ' do_ftruncate: ' $T/trace >hits
`;

let guest: Awaited<ReturnType<typeof runInGuest>>;
beforeAll(async () => {
  for (const name of FUNCTIONS) probe(vmlinux, name);
  for (const name of ["lo_open", "loop_queue_rq"]) probe(loop, name);
  writeFileSync(join(folder, "definitions"), [...probed.values()].map(({ stdout }) => stdout).join(""));
  const files = { ...failuresProgram(folder), "/loop.ko": loop, "/definitions": join(folder, "definitions") };
  guest = await runInGuest(folder, SCRIPT, { files, debug: true, seconds: GUEST_TIMEOUT / 1000 });
}, GUEST_TIMEOUT);

test("the kernel accepts every definition, and they fire", () => {
  const counts = [...probed].filter(([name]) => !UNPROBEABLE.includes(name)).map(([, { lines }]) => lines.length);
  expect(Math.min(...counts)).toBeGreaterThan(0);
  expect(guest.read("refused")).toBe("");
  expect(Number(guest.read("accepted"))).toBe(counts.reduce((sum, count) => sum + count));
  expect(Number(guest.read("hits"))).toBe(5);
});

test("gives one probe for each address, named by file and line, and says why others are left out", () => {
  const { lines, stderr } = probed.get("do_ftruncate");
  expect(new Set(lines.map((line) => line.split(" ")[1])).size).toBe(lines.length);
  expect(lines[1]).toMatch(/^p:stackproof\/do_ftruncate_open_c_L\d+ do_ftruncate\+\d+ file=%di:x64 /);
  expect(stderr).toContain("it is a static call");
  expect(probed.get("exc_page_fault").stderr).toContain("the kernel forbids probes");
  expect(probed.get("strncpy_from_user").stderr).toContain("built not to be traced");
  expect(probed.get("start_kernel").stderr).toContain("it is in .init.text");
});

test("why shows the calls of a kernel function that failed, and where they part from the others", () => {
  const { status, out, err, isClean } = resultsOf(guest, "function");
  expect(status, err).toBe(0);
  expect(out.match(/^call \d+: .* returned -\d+/gm).map((title) => title.replace(/:.* returned/, ""))).toEqual([
    "call 2 -22",
    "call 4 -22",
    "call 5 -1",
  ]);
  expect(out).toMatch(/fork: calls 2 and 4 part ways with the others after \S*fs\/open\.c:\d+/);
  expect(isClean).toBe(true);
});

test("why reads an error in a pointer as a negative number", () => {
  expect(resultsOf(guest, "pointer").calls()).toMatchObject([{ ret: -13, args: { dfd: -100 } }]);
});

test("why follows a module's function, once the module is loaded", () => {
  expect(resultsOf(guest, "unloaded")).toMatchObject({ status: 2, err: expect.stringContaining("modprobe loop") });
  const { calls, isClean } = resultsOf(guest, "module");
  expect(calls()).toMatchObject([{ ret: -6, args: { cmd: 0x4c01 } }]);
  expect(calls()[0].statements[0].file).toMatch(/drivers\/block\/loop\.c$/);
  expect(isClean).toBe(true);
});

test("why --syscall gives lines with a vmlinux, and the origin's is the one where why finds the fork", () => {
  const [{ path }] = resultsOf(guest, "lines").calls();
  const [, fork] = resultsOf(guest, "function").out.match(/calls 2 and 4 part ways with the others after \S*:(\d+)/);
  expect((path[0].candidates ?? [path[0]]).map((place) => place?.line)).toContain(Number(fork));
  expect(path[1]).toMatchObject({ function: "do_sys_ftruncate", file: expect.stringMatching(/fs\/open\.c$/) });
});
