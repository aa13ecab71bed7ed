import { readlinkSync } from "node:fs";
import { namesIn, unlessFileProblem } from "../../util/files.ts";
import { limitOn } from "../../util/proc.ts";

/** One that was opened before `ulimit -n` was lowered cannot be handed on, and a spawn needs some numbers above the last. */
const SPARE_DESCRIPTORS = 16;
const STANDARD_STREAMS = 3;

/**
 * Hands on every descriptor that the shell opened, as for `<(command)` or `3>log`. Node marks them all to be closed, and
 * so they are told from its own by what they are: it holds only event queues, /dev/null, and both ends of some pipes.
 */
export function inheritedDescriptors(): (number | "ignore")[] {
  const open = namesIn("/proc/self/fd").map((name) => ({
    descriptor: Number(name),
    target: unlessFileProblem(() => readlinkSync(`/proc/self/fd/${name}`)),
  }));
  const stdio: (number | "ignore")[] = [0, 1, 2];
  for (const { descriptor, target } of open) {
    if (descriptor < STANDARD_STREAMS || !target || /^anon_inode:|^\/dev\/null$/.test(target)) continue;
    if (descriptor + SPARE_DESCRIPTORS > limitOn("open files")) continue;
    const sharing = open.filter((other) => other.target === target);
    const isOwnPipe =
      target.startsWith("pipe:") &&
      sharing.length > 1 &&
      sharing.every((other) => other.descriptor >= STANDARD_STREAMS);
    if (!isOwnPipe) stdio[descriptor] = descriptor;
  }
  return Array.from(stdio, (entry) => entry ?? "ignore");
}
