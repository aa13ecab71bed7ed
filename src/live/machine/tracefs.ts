import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { accessSync, closeSync, constants, openSync } from "node:fs";
import { InputError } from "../../util/errors.ts";
import { inUserNamespace, kernelText, showsCapability } from "../../util/proc.ts";

const STANDARD_PATH = "/sys/kernel/tracing";
export const MOUNT_TRACEFS = `mount -t tracefs tracefs ${STANDARD_PATH}`;

/** `mountable`: not mounted, but this process may mount it where nobody else sees it. */
export type TracefsState = "writable" | "readable" | "unreadable" | "mountable" | "unmounted" | "unsupported";

function mountPoint(): string | undefined {
  const points = [...(kernelText("/proc/self/mounts") ?? "").matchAll(/^\S+ (\S+) tracefs /gm)].map(
    (match) => match[1],
  );
  return points.includes(STANDARD_PATH) ? STANDARD_PATH : points[0];
}

function permitted(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return true;
  } catch {
    return false;
  }
}

export function tracefsState(): TracefsState {
  const path = mountPoint();
  if (path && permitted(`${path}/uprobe_events`, constants.W_OK)) return "writable";
  if (path) return permitted(`${path}/available_events`, constants.R_OK) ? "readable" : "unreadable";
  if (!kernelText("/proc/filesystems")?.includes("tracefs")) return "unsupported";
  return showsCapability("sysAdmin") && !inUserNamespace() ? "mountable" : "unmounted";
}

/** The command, made to see tracefs. Left alone, perf would mount it for the whole system and leave it there. */
export function withTracefs(command: string[]): string[] {
  if (tracefsState() !== "mountable") return command;
  return ["unshare", "--mount", "--propagation=slave", "sh", "-c", `${MOUNT_TRACEFS} && exec "$@"`, "sh", ...command];
}

/** Some of its files. Undefined unless all can be read. */
export function readTracefs(paths: string[]): string[] | undefined {
  if (tracefsState() !== "mountable") {
    const root = mountPoint();
    const texts = paths.map((path) => root && kernelText(`${root}/${path}`));
    return texts.every(Boolean) ? (texts as string[]) : undefined;
  }
  const script = `cd ${STANDARD_PATH} && for file; do cat "$file" && printf '\\0' || exit; done`;
  const [program, ...args] = withTracefs(["sh", "-c", script, "sh", ...paths]);
  const { status, stdout } = spawnSync(program, args, { encoding: "utf8" });
  return status === 0 ? stdout.split("\0") : undefined;
}

export interface Tracefs {
  path: string;
  close(): void;
}

/** Opens tracefs for defining probes. A private mount is kept alive by a descriptor alone, so it cannot be left behind. */
export async function openTracefs(): Promise<Tracefs> {
  const state = tracefsState();
  const mounted = mountPoint();
  if (mounted && state === "writable") return { path: mounted, close: () => {} };
  if (state === "unsupported") throw new InputError("this kernel has no tracefs, so it cannot set probes");
  if (mounted) throw new InputError(`cannot write ${mounted}/uprobe_events: probes need root, so run this with sudo`);
  if (state !== "mountable") {
    throw new InputError(
      `tracefs is not mounted and this process may not mount it: run this with sudo, which needs no mount, or first run: sudo ${MOUNT_TRACEFS}`,
    );
  }
  const [program, ...args] = withTracefs(["sh", "-c", "echo mounted && read -r line"]);
  const holder = spawn(program, args, { stdio: ["pipe", "pipe", "ignore"] });
  try {
    await Promise.race([once(holder.stdout, "data"), once(holder, "close")]);
    const descriptor = openSync(`/proc/${holder.pid}/root${STANDARD_PATH}`, "r");
    return { path: `/proc/self/fd/${descriptor}`, close: () => closeSync(descriptor) };
  } catch {
    throw new InputError(
      `tracefs is not mounted, and mounting it privately with unshare failed: run: ${MOUNT_TRACEFS}`,
    );
  } finally {
    holder.stdin.destroy();
  }
}
