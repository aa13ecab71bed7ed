import { namesIn } from "../../util/files.ts";
import { kernelText } from "../../util/proc.ts";
import { system } from "./system.ts";

export interface Cpu {
  number: number;
  /** On a hybrid processor, the type of the PMU that counts hardware events on this kind of core. */
  pmuType?: number;
}

/** `0-2,5` is 0, 1, 2 and 5. */
function parseCpuList(text = ""): number[] {
  return [...text.matchAll(/(\d+)(?:-(\d+))?/g)].flatMap(([, first, last = first]) =>
    Array.from({ length: Number(last) - Number(first) + 1 }, (_, index) => Number(first) + index),
  );
}

/** Without sysfs, /proc/stat still lists them. */
function onlineNumbers(): number[] {
  return parseCpuList(
    kernelText("/sys/devices/system/cpu/online") ??
      kernelText("/proc/stat")
        ?.match(/^cpu\d+/gm)
        ?.join(),
  );
}

/** Only the PMUs of cores have a file named `cpus`. */
export function onlineCpus(devices = "/sys/bus/event_source/devices", numbers = onlineNumbers()): Cpu[] {
  const pmus = namesIn(devices)
    .map((name) => ({ name, cpus: parseCpuList(kernelText(`${devices}/${name}/cpus`)) }))
    .filter(({ cpus }) => cpus.length > 0);
  return numbers.map((number) => {
    const pmu = pmus.length > 1 ? pmus.find(({ cpus }) => cpus.includes(number)) : undefined;
    return { number, pmuType: pmu && Number(kernelText(`${devices}/${pmu.name}/type`)) };
  });
}

const MASK_BYTES = 1024;

/** Those that this thread may run on. */
export function allowedCpus(): number[] {
  const mask = new Uint8Array(MASK_BYTES);
  system().getAffinity(0, MASK_BYTES, mask);
  return onlineNumbers().filter((cpu) => mask[cpu >> 3] & (1 << (cpu & 7)));
}

/** Confines one of our own threads, by default this one. */
export function runOn(cpus: readonly number[], thread = 0): boolean {
  const mask = new Uint8Array(MASK_BYTES);
  for (const cpu of cpus) mask[cpu >> 3] |= 1 << (cpu & 7);
  return system().setAffinity(thread, MASK_BYTES, mask) === 0;
}
