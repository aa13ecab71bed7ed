import type { CodeMap } from "../../binary/runtimes/memory/reader.ts";
import type { Address } from "../../util/address.ts";
import { kernelText } from "../../util/proc.ts";
import { lastAtMost } from "../../util/search.ts";

const CODE_MAPPING = /^(\w+)-(\w+) ..x. \S+ \S+ (\d+)/gm;

/** Ranges that are merged as they are added. None is taken away, since the kernel does not report that. */
class Ranges {
  private readonly starts: Address[] = [];
  private readonly ends: Address[] = [];

  add(start: Address, end: Address): void {
    const { starts, ends } = this;
    const first = lastAtMost(ends, start - 1) + 1;
    const count = lastAtMost(starts, end) + 1 - first;
    starts.splice(first, count, Math.min(start, starts[first] ?? start));
    ends.splice(first, count, count > 0 ? Math.max(end, ends[first + count - 1]) : end);
  }

  startOf(address: Address): Address | undefined {
    if (!(address >= this.starts[0] && address < this.ends[this.ends.length - 1])) return undefined;
    const index = lastAtMost(this.starts, address);
    return address < this.ends[index] ? this.starts[index] : undefined;
  }
}

/** A process's executable memory. */
export class ProcessCode implements CodeMap {
  private readonly generated = new Ranges();
  private readonly fromFiles = new Ranges();

  add(start: Address, end: Address, hasFile: boolean): void {
    (hasFile ? this.fromFiles : this.generated).add(start, end);
  }

  addCurrent(task: number): void {
    for (const [, start, end, inode] of (kernelText(`/proc/${task}/maps`) ?? "").matchAll(CODE_MAPPING))
      this.add(Number.parseInt(start, 16), Number.parseInt(end, 16), inode !== "0");
  }

  startOfGenerated(address: Address): Address | undefined {
    return this.generated.startOf(address);
  }

  isCode(address: Address): boolean {
    return (this.generated.startOf(address) ?? this.fromFiles.startOf(address)) !== undefined;
  }
}
