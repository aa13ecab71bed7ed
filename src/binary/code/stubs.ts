import type { Address } from "../../util/address.ts";
import { remember } from "../../util/memo.ts";
import type { Section } from "../formats/elf.ts";
import { type Code, Routine } from "./routine.ts";

const STUB_SECTIONS = /^\.(plt(\.sec|\.got)?|iplt)$/;

/** A binary's PLT stubs, each as a routine of its own. */
export class Stubs {
  private readonly sections: Section[];
  private readonly sizes = new Map<Section, number>();
  private readonly routines = new Map<Address, Routine>();

  constructor(private readonly code: Code) {
    this.sections = code.elf.sections.filter(({ name }) => STUB_SECTIONS.test(name));
  }

  at(address: Address): Routine | undefined {
    const { sections } = this;
    for (let index = 0; index < sections.length; index++) {
      const section = sections[index];
      if (address >= section.address && address < section.address + section.size)
        return this.inSection(section, address);
    }
    return undefined;
  }

  private inSection(section: Section, address: Address): Routine {
    // Counted from the end, since the header at the start need not be a whole number of stubs.
    const [size, end] = [this.stubSize(section), section.address + section.size];
    const start = end - Math.ceil((end - address) / size) * size;
    return remember(this.routines, start, () => new Routine(this.code, start, start + size, undefined, true));
  }

  *all(): Generator<Routine> {
    for (const { address, size } of this.sections) {
      const end = address + Math.min(size, this.code.elf.source.size);
      for (
        let stub = this.at(address);
        stub && stub.start < end;
        stub = stub.end < end ? this.at(stub.end) : undefined
      ) {
        yield stub;
      }
    }
  }

  /** The name that the stub at an address jumps to. */
  name(address: Address): string | undefined {
    const slot = this.at(address)?.slot;
    const value = slot === undefined ? undefined : this.code.got.slot(slot);
    return value?.kind === "symbol" ? value.name : value && this.code.namesAt(value.address)[0];
  }

  /** Section headers often misstate it, so measure the last stub. */
  private stubSize(section: Section): number {
    return remember(this.sizes, section, () => {
      const { arch } = this.code;
      const fits = (size: number): boolean =>
        size <= section.size &&
        arch.stubSlot(this.code.range(section.address + section.size - size, size)) !== undefined;
      return arch.stubSizes.find(fits) ?? 16;
    });
  }
}
