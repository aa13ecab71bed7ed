// Runs a shell script as root under Debian's kernel in an emulated x86-64 machine, where kernel probes harm nobody.
// The guest has no network, and sees only copies of the host's files.
//
//   node scripts/guest.mjs [--debug] [--cpus N] [--seconds N] [--boot WORDS] FOLDER SCRIPT [PATH...]
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";

const PROJECT = fileURLToPath(new URL("..", import.meta.url));
const FOLDERS = ["proc", "sys", "dev", "tmp", "out", "etc", "root", "bin", "sbin", "usr/bin", "usr/sbin"];

const MOUNT_DISK = `#!/busybox sh
/busybox mount -t devtmpfs dev /dev
/busybox insmod /virtio_blk.ko.xz
until /busybox mount -t ext4 /dev/vda /disk; do /busybox sleep 0.1; done
exec /busybox switch_root /disk /init
`;

const INIT = `#!/busybox sh
/busybox --install -s /bin
ln -s /busybox /sbin/modprobe
export PATH=/usr/local/bin:/usr/bin:/usr/sbin:/bin HOME=/root
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mount -t tracefs tracefs /sys/kernel/tracing
mount -t securityfs securityfs /sys/kernel/security
chmod 1777 /tmp /out
chmod 755 /
ip link set lo up
cd /out
sh /script >log 2>&1
echo $? >status
sync
mount -o remount,ro /
poweroff -f
`;

function tool(command, args, options) {
  const env = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin` };
  return execFileSync(command, args, { encoding: "utf8", env, stdio: "pipe", maxBuffer: 1 << 28, ...options });
}

/** The guest's kernel on the host, downloaded on first use. `debugRoot` and `vmlinux` exist only with `debug`. */
export function guestKernel({ debug = false } = {}) {
  const cache = tool("bash", [join(PROJECT, "scripts/guest-kernel.sh"), ...(debug ? ["--debug"] : [])]).trim();
  const [root, debugRoot] = [join(cache, "kernel"), join(cache, "debug")];
  const [release] = fs.readdirSync(join(root, "lib/modules"));
  const vmlinux = join(debugRoot, `usr/lib/debug/boot/vmlinux-${release}`);
  return { release, root, image: join(root, `boot/vmlinuz-${release}`), debugRoot, vmlinux };
}

function copy(from, to) {
  fs.mkdirSync(dirname(to), { recursive: true });
  tool("cp", ["-RLT", "--preserve=mode,timestamps", "--reflink=auto", from, to]);
}

function librariesOf(path) {
  const programs = tool("find", ["-L", path, "-type", "f", "-executable"]).split("\n").filter(Boolean);
  const listing = programs.length ? spawnSync("ldd", programs, { encoding: "utf8" }).stdout : "";
  return [...listing.matchAll(/\s(\/\S+) \(0x/g)].map((match) => match[1]);
}

/** The last build, with the packages that it needs at run time. */
function addProduct(root) {
  const { packages } = JSON.parse(fs.readFileSync(join(PROJECT, "package-lock.json"), "utf8"));
  const needed = Object.keys(packages).filter((path) => path && !packages[path].dev);
  for (const path of ["dist", "package.json", ...needed]) {
    if (fs.existsSync(join(PROJECT, path))) copy(join(PROJECT, path), join(root, "opt/stackproof", path));
  }
  fs.symlinkSync("/opt/stackproof/dist/cli.cjs", join(root, "usr/bin/stackproof"));
  fs.symlinkSync("/busybox", join(root, "usr/bin/env"));
  if (process.execPath !== "/usr/bin/node") fs.symlinkSync(process.execPath, join(root, "usr/bin/node"));
}

function makeDisk(work, kernel, { script, paths, files, debug }) {
  const root = join(work, "root");
  for (const folder of FOLDERS) fs.mkdirSync(join(root, folder), { recursive: true });
  const wanted = ["/usr/bin/perf", process.execPath, ...paths.map((path) => resolve(path))];
  for (const path of new Set([...wanted, ...[...wanted, ...Object.values(files)].flatMap(librariesOf)]))
    copy(path, join(root, path));
  for (const folder of ["boot", "lib/modules"]) copy(join(kernel.root, folder), join(root, folder));
  if (debug) copy(kernel.vmlinux, join(root, `usr/lib/debug/boot/vmlinux-${kernel.release}`));
  for (const [inGuest, onHost] of Object.entries(files)) copy(onHost, join(root, inGuest));
  addProduct(root);
  copy("/bin/busybox", join(root, "busybox"));
  fs.writeFileSync(join(root, "init"), INIT, { mode: 0o755 });
  fs.writeFileSync(join(root, "script"), script);
  tool("chmod", ["-R", "a+rX", root]);
  tool("mke2fs", ["-q", "-t", "ext4", "-O", "^has_journal", "-d", root, join(work, "disk"), "4G"]);
}

function makeInitrd(work, kernel) {
  const root = join(work, "first");
  for (const folder of ["dev", "disk"]) fs.mkdirSync(join(root, folder), { recursive: true });
  const driver = join(kernel.root, "lib/modules", kernel.release, "kernel/drivers/block/virtio_blk.ko.xz");
  copy(driver, join(root, "virtio_blk.ko.xz"));
  copy("/bin/busybox", join(root, "busybox"));
  fs.writeFileSync(join(root, "init"), MOUNT_DISK, { mode: 0o755 });
  const input = fs.readdirSync(root).join("\n");
  tool("cpio", ["--create", "--format=newc", "--quiet", "-O", join(work, "initrd")], { cwd: root, input });
}

/**
 * Boots the guest, runs `script` in /out, and copies what it leaves there to FOLDER/out.
 *
 * The guest holds busybox, perf, node, `stackproof`, its kernel's /boot and modules, each of `paths` at the same path
 * with the libraries that it needs, and `files` ({ path in the guest: path on the host }). `debug` adds the vmlinux,
 * and `boot` is added to the kernel's command line.
 */
export async function runInGuest(folder, script, options = {}) {
  const { paths = [], files = {}, debug = false, cpus = 1, seconds = 1500, boot = "" } = options;
  const kernel = guestKernel({ debug });
  fs.mkdirSync(folder, { recursive: true });
  const work = fs.mkdtempSync(resolve(folder, "guest-"));
  const [out, consoleFile] = [join(folder, "out"), join(folder, "console")];
  try {
    makeDisk(work, kernel, { script, paths, files, debug });
    makeInitrd(work, kernel);
    const qemu = spawn(
      "qemu-system-x86_64",
      [
        ...["-accel", "tcg", "-cpu", "max", "-smp", String(cpus), "-m", "3G", "-nodefaults", "-display", "none"],
        ...["-serial", `file:${consoleFile}`, "-no-reboot", "-kernel", kernel.image, "-initrd", join(work, "initrd")],
        ...["-drive", `file=${join(work, "disk")},format=raw,if=virtio,cache=unsafe`],
        ...["-append", `console=ttyS0 quiet panic=-1 oops=panic cryptomgr.notests ${boot}`],
      ],
      { stdio: ["ignore", "inherit", "inherit"], timeout: seconds * 1000 },
    );
    await once(qemu, "exit");
    fs.rmSync(out, { recursive: true, force: true });
    tool("debugfs", ["-c", "-R", "rdump /out .", join(work, "disk")], { cwd: folder });
  } finally {
    fs.rmSync(work, { recursive: true, force: true });
  }
  const read = (name) => fs.readFileSync(join(out, name), "utf8");
  if (!fs.existsSync(join(out, "status"))) {
    throw new Error(`The guest did not finish. Its console:\n${fs.readFileSync(consoleFile, "utf8")}`);
  }
  return { status: Number(read("status")), log: read("log"), out, read };
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const text = { type: "string" };
  const options = { debug: { type: "boolean" }, cpus: text, seconds: text, boot: text };
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  const [folder, script, ...paths] = positionals;
  const { status, log } = await runInGuest(folder, fs.readFileSync(script, "utf8"), { ...values, paths });
  process.stdout.write(log);
  process.exitCode = status;
}
