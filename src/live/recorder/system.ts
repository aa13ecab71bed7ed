/** The system calls that Node does not offer, through the optional koffi package. */
import { getSystemErrorName } from "node:util";
import { lazy } from "../../util/memo.ts";

/** C libraries have no functions for these. */
const NUMBERS: Record<string, { perfEventOpen: number; pidfdOpen: number; schedSetattr: number } | undefined> = {
  x64: { perfEventOpen: 298, pidfdOpen: 434, schedSetattr: 314 },
  arm64: { perfEventOpen: 241, pidfdOpen: 434, schedSetattr: 274 },
};

export const loadKoffi = lazy((): typeof import("koffi") | undefined => {
  try {
    return require("koffi");
  } catch {
    return undefined;
  }
});

export function hasSystemCalls(): boolean {
  return process.arch in NUMBERS && loadKoffi() !== undefined;
}

export const system = lazy(() => {
  const [koffi, numbers] = [loadKoffi(), NUMBERS[process.arch]];
  if (!koffi || !numbers) throw new Error("there are no system calls here");
  const libc = koffi.load(null);
  const syscall = libc.func("long syscall(long, void *, long, long, long, long)");
  const syscallOfNumbers = libc.func("long syscall(long, long, long)");
  const syscallForTask = libc.func("long syscall(long, long, void *, long)");
  return {
    koffi,
    libc,
    perfEventOpen: (attribute: Uint8Array | null, task: number, cpu: number, flags: number): number =>
      syscall(numbers.perfEventOpen, attribute, task, cpu, -1, flags),
    pidfdOpen: (pid: number): number => syscallOfNumbers(numbers.pidfdOpen, pid, 0),
    setScheduling: (attribute: Uint8Array): number => syscallForTask(numbers.schedSetattr, 0, attribute, 0),
    ioctl: libc.func("int ioctl(int, unsigned long, long)"),
    ioctlWithBytes: libc.func("int ioctl(int, unsigned long, void *)"),
    getAffinity: libc.func("int sched_getaffinity(int, size_t, void *)"),
    setAffinity: libc.func("int sched_setaffinity(int, size_t, void *)"),
    mmap: libc.func("void *mmap(void *, size_t, int, int, int, long)"),
    munmap: libc.func("int munmap(void *, size_t)"),
    poll: libc.func("int poll(void *, unsigned long, int)"),
    close: libc.func("int close(int)"),
  };
});

/** Why this thread's last call failed, such as `EACCES`. */
export function lastError(): string {
  return getSystemErrorName(-system().koffi.errno());
}

const POLLIN = 1;
const POLLHUP = 0x10;

/** Descriptors to wait for. */
export class PollSet {
  /** `struct pollfd`: a descriptor, then what is asked and what is answered in 16 bits each. */
  private readonly entries: Int32Array;

  constructor(descriptors: readonly number[]) {
    this.entries = Int32Array.from(descriptors.flatMap((descriptor) => [descriptor, POLLIN]));
  }

  wait(milliseconds: number): void {
    system().poll(this.entries, this.entries.length / 2, milliseconds);
  }

  haveAllHungUp(): boolean {
    this.wait(0);
    return this.entries.every((word, index) => index % 2 === 0 || (word >> 16) & POLLHUP);
  }
}
