/** What is known of the distribution that this machine runs. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { namesIn, unlessFileProblem } from "../../util/files.ts";
import { kernelText } from "../../util/proc.ts";
import { shellCommand, shellWord } from "../../util/text.ts";

const SYSTEM_PATH = /^(\/usr)?\/(lib(32|64|exec)?|s?bin)\/|^\[/;

/** The distribution's own files, which a user does not rebuild. */
export function isSystemFile(path: string): boolean {
  return SYSTEM_PATH.test(path);
}

export interface Distribution {
  installPerf: string;
  debuginfod?: string;
  /** The package with a file's debug information, and the command that installs it. */
  debugPackage?(path: string): { name: string; install: string; remark?: string } | undefined;
}

const DPKG_LISTS = "/var/lib/dpkg/info";
/** These have their debug packages in the main archive, under names of their own. */
const DEBIAN_DBG = /^(libc6$|python3\.\d+|openjdk-\d+)/;

function debianPackage(path: string): ReturnType<NonNullable<Distribution["debugPackage"]>> {
  // Packages from before /usr was merged list their files under /bin and /lib.
  const lines = [path, path.replace(/^\/usr/, "")].map((name) => `\n${name}\n`);
  const list = namesIn(DPKG_LISTS).find((name) => {
    const files = name.endsWith(".list") ? unlessFileProblem(() => readFileSync(join(DPKG_LISTS, name))) : undefined;
    return files && lines.some((line) => files.includes(line));
  });
  const owner = list?.replace(/(:.*)?\.list$/, "");
  if (!owner) return undefined;
  const special = DEBIAN_DBG.exec(owner)?.[0];
  const name = special ? `${special}-dbg` : `${owner}-dbgsym`;
  const remark = special ? undefined : "which is in the distribution's archive of debug symbols";
  return { name, install: shellCommand(["sudo", "apt-get", "install", name]), remark };
}

function rpmPackage(path: string): { name: string; install: string } {
  return { name: "its -debuginfo package", install: `sudo dnf debuginfo-install "$(rpm -qf ${shellWord(path)})"` };
}

/** By `ID` or `ID_LIKE` in os-release. A derivative comes before what it derives from. */
const DISTRIBUTIONS: Record<string, Distribution> = {
  ubuntu: {
    // A kernel that is not Ubuntu's has no package of its own, and /usr/bin/perf then refuses to run another's.
    installPerf:
      'sudo apt-get install linux-tools-generic && sudo ln -sf "$(ls -v /usr/lib/linux-tools/*/perf | tail -1)" /usr/local/bin/perf',
    debuginfod: "https://debuginfod.ubuntu.com",
    debugPackage: debianPackage,
  },
  debian: {
    installPerf: "sudo apt-get install linux-perf",
    debuginfod: "https://debuginfod.debian.net",
    debugPackage: debianPackage,
  },
  rhel: { installPerf: "sudo dnf install perf", debugPackage: rpmPackage },
  centos: { installPerf: "sudo dnf install perf", debugPackage: rpmPackage },
  fedora: {
    installPerf: "sudo dnf install perf",
    debuginfod: "https://debuginfod.fedoraproject.org",
    debugPackage: rpmPackage,
  },
  suse: { installPerf: "sudo zypper install perf", debuginfod: "https://debuginfod.opensuse.org" },
  alpine: { installPerf: "sudo apk add perf" },
  arch: { installPerf: "sudo pacman -S perf", debuginfod: "https://debuginfod.archlinux.org" },
};

export function distributionOf(osRelease = kernelText("/etc/os-release") ?? ""): Distribution | undefined {
  const family = osRelease.match(/^ID(_LIKE)?=.*$/gm)?.join() ?? "";
  return Object.entries(DISTRIBUTIONS).find(([id]) => family.includes(id))?.[1];
}
