/** Our own recorder under Debian's kernel, where settings may be changed. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { runInGuest } from "../../scripts/guest.mjs";
import { compile } from "../host/support.ts";
import { scratchFolder, stackproof } from "../support/tools.ts";

const folder = scratchFolder();
const SCRIPT = `
rm /usr/bin/perf
echo 'user:x:1000:1000::/tmp:/bin/sh' >/etc/passwd
record() { su user -c "env -i PATH=/usr/bin:/bin HOME=/tmp stackproof record -o $1.data -- /usr/bin/app kernel" >$1.txt 2>&1; }
record refused
echo 2 >/proc/sys/kernel/perf_event_paranoid
record user
`;

beforeAll(async () => {
  const app = compile(folder, "app", "host-accounted.c", ["gcc", "-O2", "-pthread"]);
  const { status, log } = await runInGuest(folder, SCRIPT, { files: { "usr/bin/app": app } });
  expect(status, log).toBe(0);
}, 900_000);

const printed = (name) => readFileSync(join(folder, "out", `${name}.txt`), "utf8");

test("a refusal names the setting, and its cure lets an ordinary user record with no perf", () => {
  expect(printed("refused")).toMatch(/perf_event_paranoid=2/);
  const { measured, unsampled, trusted, total } = JSON.parse(
    stackproof(folder, ["top", "--json", "out/user.data"]).stdout,
  );
  const truth = Number(/kernel_in_all=(\d+)/.exec(printed("user"))[1]);
  expect(measured / truth).toBeGreaterThan(0.95);
  expect(measured / truth).toBeLessThan(1.25);
  expect(unsampled[0].reason).toBe("kernel");
  expect(trusted / total).toBeGreaterThan(0.8);
});
