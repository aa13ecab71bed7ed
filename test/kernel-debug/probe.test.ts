import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { guestKernel, runInGuest } from "../../scripts/guest.mjs";
import { failuresProgram, GUEST_FUNCTIONS, GUEST_TIMEOUT } from "../kernel/why-support.ts";
import { scratchFolder, stackproof } from "../support/tools.ts";

const folder = scratchFolder();
const { vmlinux, debugRoot, release } = guestKernel({ debug: true });
const loop = join(debugRoot, `usr/lib/debug/lib/modules/${release}/kernel/drivers/block/loop.ko`);

/** With jump labels, static calls, locks, warnings, retpolines, user accesses, cold parts, clones and shared names. */
const FUNCTIONS = `do_ftruncate vfs_read do_dentry_open security_file_open pipe_poll tcp_ack_snd_check __inet_bind
  ip_rcv sock_def_readable __wake_up_common hrtimer_try_to_cancel _raw_spin_lock_irqsave kfree_skb_partial do_pipe2
  __do_sys_brk futex_wake ext4_file_open shmem_setattr exc_page_fault strncpy_from_user start_kernel m_show
  kill_ok_by_cred cap_capable`.split(/\s+/);
const UNPROBEABLE = ["exc_page_fault", "strncpy_from_user", "start_kernel", "__do_sys_brk"];
const probed = new Map();

function probe(binary, name) {
  const result = stackproof(folder, ["probe", binary, name, "--statements", "--format", "tracefs"]);
  probed.set(name, { ...result, lines: result.stdout.split("\n").filter(Boolean) });
}

const SCRIPT = `${GUEST_FUNCTIONS}
modprobe loop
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
  const files = { ...failuresProgram(folder), "/definitions": join(folder, "definitions") };
  guest = await runInGuest(folder, SCRIPT, { files, seconds: GUEST_TIMEOUT / 1000 });
}, GUEST_TIMEOUT);

test("the kernel accepts every definition, and they fire", () => {
  const counts = [...probed].filter(([name]) => !UNPROBEABLE.includes(name)).map(([, { lines }]) => lines.length);
  expect(guest.read("refused"), guest.log).toBe("");
  expect(Math.min(...counts)).toBeGreaterThan(0);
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
