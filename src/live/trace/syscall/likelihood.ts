/** Which of the functions that a pointer may lead to are worth probes first. A subsystem's start with its name. */
import { kernelText } from "../../../util/proc.ts";

/** What nearly every program uses, besides the file systems that are mounted. */
const EVERYDAY =
  "sock inet inet6 tcp udp udpv6 unix netlink ip ipv6 pipe tty n blkdev shmem kernfs generic simple".split(" ");

/** A function from how many candidates there are and the name of one, to how much further off that one is. */
export function remotenessOfCandidates(): (count: number, name: string) => number {
  const mounts = kernelText("/proc/self/mounts")?.split("\n") ?? [];
  const mounted = mounts.map((line) => line.split(" ")[2]?.replace(/\..*|(?<=cgroup)2/, ""));
  const inUse = new Set([...EVERYDAY, ...mounted]);
  const fileSystems = new Set(kernelText("/proc/filesystems")?.match(/\S+$/gm));
  return (count, name) => {
    const subsystem = name.slice(0, name.indexOf("_"));
    // The more functions it may be, the less likely is each.
    const spread = Math.ceil(Math.log2(count) / 2);
    if (inUse.has(subsystem)) return Math.ceil(spread / 2);
    return fileSystems.has(subsystem) ? spread + 3 : spread + 1;
  };
}
