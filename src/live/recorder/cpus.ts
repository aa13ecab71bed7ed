import { namesIn } from "../../util/files.ts";
import { kernelText } from "../../util/proc.ts";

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
