import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { guestKernel, runInGuest } from "../../scripts/guest.mjs";
import { failuresProgram, GUEST_FUNCTIONS, GUEST_TIMEOUT, resultsOf } from "../kernel/why-support.ts";
import { scratchFolder } from "../support/tools.ts";

const folder = scratchFolder();
const { debugRoot, release } = guestKernel({ debug: true });
const loop = join(debugRoot, `usr/lib/debug/lib/modules/${release}/kernel/drivers/block/loop.ko`);
const VMLINUX = `/usr/lib/debug/boot/vmlinux-${release}`;

const SCRIPT = `${GUEST_FUNCTIONS}
keep unloaded stackproof why /loop.ko loop_control_ioctl -- true
modprobe loop
keep function stackproof why ${VMLINUX} do_ftruncate --when 'ret < 0' -- failures ftruncate
keep pointer stackproof why ${VMLINUX} do_filp_open --when 'ret == -EACCES' --json -- failures openat
keep module stackproof why /loop.ko lo_ioctl --when 'ret < 0' --json -- losetup -d /dev/loop0
keep lines stackproof why --syscall ftruncate --max-probes 30 --json -- failures ftruncate
`;

let guest: Awaited<ReturnType<typeof runInGuest>>;
beforeAll(async () => {
  const files = { ...failuresProgram(folder), "/loop.ko": loop };
  guest = await runInGuest(folder, SCRIPT, { files, debug: true, seconds: GUEST_TIMEOUT / 1000 });
}, GUEST_TIMEOUT);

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
