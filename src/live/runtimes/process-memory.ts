/** Reads another process's memory without stopping it. Unlike /proc/PID/mem, this call never touches a device's. */
import { Memory, PAGE_BYTES } from "../../binary/runtimes/memory/memory.ts";
import { type Address, highHalf, lowHalf } from "../../util/address.ts";
import { lazy } from "../../util/memo.ts";
import { lastError, system } from "../recorder/system.ts";

const call = lazy(() => {
  const { koffi, libc } = system();
  const read = libc.func("long process_vm_readv(int, void *, unsigned long, void *, unsigned long, unsigned long)");
  const buffer = koffi.alloc("uint8_t", PAGE_BYTES);
  const local = BigUint64Array.of(koffi.address(buffer), BigInt(PAGE_BYTES));
  const remote = Int32Array.of(0, 0, PAGE_BYTES, 0);
  return {
    page: new Uint8Array(koffi.view(buffer, PAGE_BYTES)),
    load(task: number, address: Address): boolean {
      remote[0] = lowHalf(address);
      remote[1] = highHalf(address);
      return read(task, local, 1, remote, 1, 0) === PAGE_BYTES;
    },
  };
});

export class ProcessMemory extends Memory {
  /** Through `thread()`, since the first thread may have ended, and else through the first. */
  constructor(pid: number, thread: () => number) {
    const { page, load } = call();
    super((address, into) => {
      if (!load(thread(), address) && !(thread() !== pid && lastError() === "ESRCH" && load(pid, address)))
        return false;
      into.set(page);
      return true;
    });
  }
}

/** As many of the bytes as can be read, up to the first page that cannot. */
export function copyMemory(task: number, start: bigint, length: number): Uint8Array {
  const { page, load } = call();
  const skipped = Number(start % BigInt(PAGE_BYTES));
  const pages: Uint8Array[] = [];
  while (
    pages.length * PAGE_BYTES < skipped + length &&
    load(task, Number(start) - skipped + pages.length * PAGE_BYTES)
  )
    pages.push(page.slice());
  return Buffer.concat(pages).subarray(skipped, skipped + length);
}

/** The kernel checks the permission before the address. */
export function mayReadMemoryOf(task: number): boolean {
  return call().load(task, 0) || !["EPERM", "ENOSYS"].includes(lastError());
}
