/** Where a kernel or a module takes no probe, by the tables that the kernel itself goes by. */
import { isSafeToProbe, MEMORY } from "../../../binary/arch/effect.ts";
import { Alternatives } from "../../../binary/formats/kernel/alternatives.ts";
import type { ElfSymbol } from "../../../binary/formats/symbols.ts";
import type { Address } from "../../../util/address.ts";
import { Cursor } from "../../../util/cursor.ts";
import { lazy, remember } from "../../../util/memo.ts";
import { lastAtMost } from "../../../util/search.ts";
import type { Binary } from "./binary.ts";
import { inRanges, type Range } from "./model.ts";

const PROTECTED_TEXT = ["noinstr", "kprobes", "entry", "irqentry", "cpuidle"];
const LONGEST_INSTRUCTION = 15;
const LOCK_PREFIX = 0xf0;

export class KprobeRules {
  private readonly uniqueNames = new Map<string, boolean>();
  private readonly functionObstacles = new Map<Address, string | undefined>();

  constructor(private readonly binary: Binary) {}

  /** Why the kernel would refuse a probe at an address. */
  obstacleAt(address: Address): string | undefined {
    const { elf, module } = this.binary;
    const section = elf.sections.find((one) => address >= one.address && address < one.address + one.size)?.name;
    const lasts = section === ".text" || (module && /^\.(text\.|exit\.text|sched\.text)/.test(section ?? ""));
    if (!lasts) return `it is in ${section}, which the kernel frees or protects`;
    const symbol = this.binary.symbolAt(address);
    if (!symbol) return "no function's symbol covers it";
    return (
      remember(this.functionObstacles, symbol.address, () => this.functionObstacle(symbol)) ??
      this.instructionObstacle(address)
    );
  }

  /** It runs on to the next instruction, which a probe can stand in for. 0 otherwise. */
  bytesToSkip(address: Address): number {
    const range = this.binary.code.range(address, LONGEST_INSTRUCTION);
    return range.bytes[0] === LOCK_PREFIX && this.binary.arch.steps
      ? this.binary.arch.steps(range)[0].end - address
      : 0;
  }

  /** The kernel refuses a name that any other symbol shares. */
  isUnique({ name }: ElfSymbol): boolean {
    return remember(this.uniqueNames, name, () => /^[\w.]+$/.test(name) && this.addressesOf(name).length === 1);
  }

  /** An address as `symbol+offset`, without the module. */
  placeOf(address: Address, byOwnName = true): string | undefined {
    const own = this.binary.symbolAt(address);
    const base = own && byOwnName && this.isUnique(own) ? own : this.landmarkFor(address);
    return base && `${base.name}+${address - base.address}`;
  }

  /** The kernel places each of a module's sections by itself. */
  private landmarkFor(address: Address): ElfSymbol | undefined {
    const { elf, module, code } = this.binary;
    if (!module) return this.textStart();
    const start = elf.segmentAt(address)?.address ?? address;
    const functions = [...(code.symbols.all()[0]?.functions() ?? [])];
    const earlier = functions.filter((one) => one.address >= start && one.address <= address);
    return earlier.findLast((one) => one.size > 0 && !one.name.startsWith("__pfx_") && this.isUnique(one));
  }

  private readonly textStart = lazy(() => this.binary.symbolsNamed("_text").at(0));

  /** For a cold part or a clone, the kernel also looks at the function that has the name before the dot. */
  private functionObstacle(symbol: ElfSymbol): string | undefined {
    const plainName = symbol.name.replace(/\..*/, "");
    const family = [symbol, ...(plainName === symbol.name ? [] : this.binary.symbolsNamed(plainName).slice(0, 1))];
    if (family.some(({ address }) => inRanges(this.protectedRanges(), address) || this.blacklist().includes(address)))
      return "the kernel forbids probes in this function";
    const hooks = this.tracingHooks();
    const hasHook = ({ address, size }: ElfSymbol): boolean => hooks[lastAtMost(hooks, address + size - 1)] >= address;
    return hooks.length && !family.some(hasHook) ? "the function was built not to be traced" : undefined;
  }

  private instructionObstacle(address: Address): string | undefined {
    if (this.jumpLabels().includes(address)) return "it is a jump label, which the kernel rewrites";
    if (this.staticCalls().includes(address)) return "it is a static call, which the kernel rewrites";
    const alternatives = this.alternatives().between(address - 255, address + 1);
    if (alternatives.some(({ site, siteLength }) => address > site && address < site + siteLength))
      return "it is inside code that boot may replace";
    const { arch, code } = this.binary;
    const range = code.range(address, LONGEST_INSTRUCTION);
    const [step] = arch.steps?.(range) ?? [];
    if (!step) return undefined;
    if (range.bytes[0] === LOCK_PREFIX) return "it has a lock prefix, which the kernel rewrites on one processor";
    if (step.action === "trap") return "it is a trap, such as that of WARN or BUG";
    if (!isSafeToProbe(step)) return "it is a kind of call that some kernels crash on when it is probed";
    const isHypercall = range.bytes[0] === 0x0f && range.bytes[1] === 0x01 && range.bytes[2] >> 3 === 0x18;
    if (isHypercall || (step.action === "jump" && step.from === MEMORY))
      return "the kernel cannot run this instruction out of its place";
    return undefined;
  }

  private readonly protectedRanges = lazy((): Range[] =>
    PROTECTED_TEXT.map((name) => {
      const [start = 0, end = 0] = ["start", "end"].map((edge) => this.addressesOf(`__${name}_text_${edge}`)[0]);
      return [start, end];
    }),
  );

  private readonly blacklist = lazy(() => this.pointers("_kprobe_blacklist", "kprobe_blacklist"));
  private readonly tracingHooks = lazy(() =>
    // Elsewhere the table is filled in at boot.
    this.binary.arch.name === "x86-64" ? this.pointers("__mcount_loc", "mcount_loc").sort() : new Float64Array(0),
  );
  private readonly jumpLabels = lazy(() => this.distances("__jump_table", "__jump_table", 16));
  private readonly staticCalls = lazy(() => this.distances(".static_call_sites", "static_call_sites", 8));
  private readonly alternatives = lazy(() => {
    const { elf } = this.binary;
    return new Alternatives(this.table(".altinstructions"), (address) => elf.segmentAt(address) !== undefined);
  });

  private pointers(section: string, bounds: string): Float64Array {
    const entries = new Cursor(this.table(section, bounds).bytes);
    return new Float64Array(entries.bytes.length >> 3).map(() => entries.i64());
  }

  /** Each entry starts with the distance to its instruction. */
  private distances(section: string, bounds: string, entrySize: number): Float64Array {
    const { bytes, address } = this.table(section, bounds);
    const { view } = new Cursor(bytes);
    const count = Math.floor(bytes.length / entrySize);
    return new Float64Array(count).map((_, at) => address + at * entrySize + view.getInt32(at * entrySize, true));
  }

  /** A module has a section for each table. A vmlinux has most of them between two symbols. */
  private table(name: string, bounds = name): { bytes: Uint8Array; address: Address } {
    const { elf } = this.binary;
    const section = elf.section(name);
    if (section) return { bytes: elf.sectionBytes(section), address: section.address };
    const [start = 0, stop = 0] = ["start", "stop"].map((edge) => this.addressesOf(`__${edge}_${bounds}`)[0]);
    return { bytes: elf.bytesAtAddress(start, stop - start), address: start };
  }

  private addressesOf(name: string): Address[] {
    return this.binary.code.symbols.all()[0]?.addressesOf(name) ?? [];
  }
}
