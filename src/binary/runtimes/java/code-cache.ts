/** The code that HotSpot makes: compiled methods, the interpreter, and stubs. */
import type { Address } from "../../../util/address.ts";
import { unlessDamaged } from "../../../util/errors.ts";
import { lastAtMost } from "../../../util/search.ts";
import { expect } from "../memory/memory.ts";
import type { Methods, Scope } from "./methods.ts";
import { CompressedStream, type Structs } from "./structs.ts";

export interface Blob {
  address: Address;
  name: string;
  start: Address;
  end: Address;
  /** With the return address. 0 if it has no frame of a fixed size. */
  frameBytes: number;
  /** Only for a compiled method. `entry` is where it starts to make its frame. */
  compiled?: { id: number; entry: Address };
  /** Numbers of its frames, by address. */
  frames: Map<Address, number>;
  /** The places that the compiler has described, as offsets from `start`, and where each one's description is. */
  described?: { offsets: number[]; scopes: number[] };
}

export const DIRECT_CALL = 0xe8;
const FREE_SEGMENT = 0xff;
const MAX_HEAPS = 8;
const MAX_HOPS = 1 << 16;
const MAX_INLINING = 256;

export class CodeCache {
  readonly start: Address;
  readonly end: Address;
  private readonly heaps: { start: Address; end: Address; segments: Address; segmentBytes: number }[] = [];
  private readonly blobs = new Map<Address, Blob>();
  /** By address of code, for one generation of the memory. */
  private readonly checked = new Map<Address, Blob>();
  private generation = -1;

  constructor(
    private readonly structs: Structs,
    private readonly methods: Methods,
    private readonly version: number,
  ) {
    [this.start, this.end] = [structs.read("CodeCache._low_bound"), structs.read("CodeCache._high_bound")];
    const list = structs.read("CodeCache._heaps");
    for (let index = 0; index < Math.min(structs.read("GrowableArrayBase._len", list), MAX_HEAPS); index++) {
      const heap = structs.memory.word(structs.read("GrowableArray<int>._data", list) + 8 * index);
      const [code, segments] = ["_memory", "_segmap"].map((space) => heap + structs.offsetOf(`CodeHeap.${space}`));
      this.heaps.push({
        start: structs.read("VirtualSpace._low_boundary", code),
        end: structs.read("VirtualSpace._high_boundary", code),
        segments: structs.read("VirtualSpace._low_boundary", segments),
        segmentBytes: 2 ** structs.read("CodeHeap._log2_segment_size", heap),
      });
    }
  }

  contains(address: Address): boolean {
    return address >= this.start && address < this.end;
  }

  blobAt(pc: Address): Blob {
    const { generation } = this.structs.memory;
    if (generation !== this.generation) this.checked.clear();
    this.generation = generation;
    const blob = this.checked.get(pc) ?? this.current(this.startOfBlob(pc));
    expect(pc >= blob.start && pc <= blob.end);
    this.checked.set(pc, blob);
    return blob;
  }

  /** The compiler describes each place where the method may be stopped: every call, and a poll in every long loop. */
  describedPlaces(blob: Blob): NonNullable<Blob["described"]> {
    if (blob.described) return blob.described;
    const { structs } = this;
    const field = (name: string): number => structs.read(`nmethod.${name}`, blob.address);
    const isApart = structs.has("nmethod._immutable_data");
    const base = isApart ? field("_immutable_data") : blob.address;
    const start = base + field("_scopes_pcs_offset");
    const bytes = base + field(isApart ? "_scopes_data_offset" : "_dependencies_offset") - start;
    const described: Blob["described"] = { offsets: [], scopes: [] };
    for (let at = 0; at < bytes; at += structs.sizeOf("PcDesc")) {
      const scope = structs.read("PcDesc._scope_decode_offset", start + at);
      if (scope === 0) continue;
      described.offsets.push(structs.read("PcDesc._pc_offset", start + at));
      described.scopes.push(scope);
    }
    blob.described = described;
    return described;
  }

  /** The methods that are running at a described place, innermost first. Anywhere else, only the compiled one is known. */
  scopesAt(blob: Blob, pc: Address): Scope[] {
    const { structs, methods } = this;
    const { offsets, scopes } = this.describedPlaces(blob);
    const place = lastAtMost(offsets, pc - blob.start);
    const owner = structs.has("nmethod._method") ? "nmethod" : "CompiledMethod";
    if (offsets[place] !== pc - blob.start)
      return [{ method: methods.at(structs.read(`${owner}._method`, blob.address)), index: -1 }];
    const [data, metadata] = [this.scopesOf(blob.address), this.metadataOf(blob.address)];
    const found: Scope[] = [];
    for (let scope = scopes[place]; scope !== 0; ) {
      const stream = new CompressedStream(structs.memory, data + scope, this.version);
      scope = stream.unsigned();
      const method = methods.at(structs.memory.word(metadata + 8 * (stream.unsigned() - 1)));
      expect(found.push({ method, index: stream.unsigned() - 1 }) < MAX_INLINING);
    }
    return found;
  }

  /** Whether a described place is a trap: a call that leaves the compiled code for good, where a check has failed. */
  isTrap(pc: Address): boolean {
    const { memory } = this.structs;
    if (memory.u8(pc - 5) !== DIRECT_CALL) return false;
    const target = pc + memory.i32(pc - 4);
    return unlessDamaged(() => this.blobAt(target).name) === "UncommonTrapBlob";
  }

  private scopesOf(blob: Address): Address {
    const { structs } = this;
    if (!structs.has("nmethod._immutable_data")) return structs.read("CompiledMethod._scopes_data_begin", blob);
    return structs.read("nmethod._immutable_data", blob) + structs.read("nmethod._scopes_data_offset", blob);
  }

  private metadataOf(blob: Address): Address {
    const { structs } = this;
    if (structs.has("CodeBlob._mutable_data"))
      return structs.read("CodeBlob._mutable_data", blob) + structs.read("CodeBlob._relocation_size", blob);
    const base = structs.has("nmethod._immutable_data") ? structs.read("CodeBlob._data_offset", blob) : 0;
    return blob + base + structs.read("nmethod._metadata_offset", blob);
  }

  /** Each segment of a heap has a byte that says how far to go back, towards the start of its block. */
  private startOfBlob(pc: Address): Address {
    const { structs } = this;
    const heap = this.heaps.find(({ start, end }) => pc >= start && pc < end);
    expect(heap !== undefined);
    let segment = Math.floor((pc - heap.start) / heap.segmentBytes);
    for (let hop = 1, hops = 0; hop > 0; segment -= hop) {
      hop = structs.memory.u8(heap.segments + segment);
      expect(hop !== FREE_SEGMENT && hops++ < MAX_HOPS);
    }
    const block = heap.start + segment * heap.segmentBytes;
    expect(structs.memory.u8(block + structs.offsetOf("HeapBlock::Header._used")) === 1);
    return block + structs.sizeOf("HeapBlock");
  }

  private current(address: Address): Blob {
    const { structs } = this;
    const known = this.blobs.get(address);
    const isSame = known?.compiled
      ? known.compiled.id === structs.read("nmethod._compile_id", address)
      : known?.end === this.boundsOf(address)[1];
    const blob = known && isSame ? known : this.read(address);
    this.blobs.set(address, blob);
    return blob;
  }

  private boundsOf(blob: Address): [Address, Address] {
    const { structs } = this;
    if (structs.has("CodeBlob._code_begin"))
      return [structs.read("CodeBlob._code_begin", blob), structs.read("CodeBlob._code_end", blob)];
    return [blob + structs.read("CodeBlob._code_offset", blob), blob + structs.read("CodeBlob._data_offset", blob)];
  }

  private read(address: Address): Blob {
    const { structs } = this;
    const name = structs.memory.cString(structs.read("CodeBlob._name", address));
    const [start, end] = this.boundsOf(address);
    const frameBytes = 8 * Math.max(structs.read("CodeBlob._frame_size", address), 0);
    const blob: Blob = { address, name, start, end, frameBytes, frames: new Map() };
    if (name !== "nmethod" && name !== "native nmethod") return blob;
    const field = (name: string): number => structs.read(`nmethod.${name}`, address);
    const entry = structs.has("nmethod._verified_entry_point")
      ? field("_verified_entry_point")
      : start + field("_verified_entry_offset");
    // A method that replaces an interpreted one in the middle of a loop has an entry of its own.
    blob.compiled = { id: field("_compile_id"), entry: field("_entry_bci") < 0 ? entry : field("_osr_entry_point") };
    return blob;
  }
}
