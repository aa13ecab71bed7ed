/** What is known of frames in the code that runtimes make. */

import type { Address } from "../../../util/address.ts";
import { remember } from "../../../util/memo.ts";
import type { Arch, CallInstruction } from "../../arch/arch.ts";
import { archOfElf } from "../../arch/select.ts";
import { ElfMachine } from "../../formats/elf.ts";
import type { JitFunction } from "../../formats/jit-code.ts";
import type { Row } from "../../formats/rules/row.ts";
import { type Image, type Program, Role, type Wording } from "../../frames.ts";
import type { Occupant } from "../../locate/jit.ts";
import { fileNameOf, readCodeName, runtimeById, runtimeOf } from "../../runtimes/index.ts";
import type { ReadFrame } from "../../runtimes/memory/reader.ts";
import type { CodeName, Runtime } from "../../runtimes/runtime.ts";
import type { Binaries } from "../binaries.ts";
import { FrameState, stateByRow } from "../frame-state.ts";
import type { ModuleCode } from "../module-code.ts";
import type { Routine } from "../routine.ts";
import { JitBody } from "./body.ts";
import { DerivedRules } from "./derived-rules.ts";

export interface JitSite {
  runtime: Runtime | undefined;
  /** The runtime's own name for the code, and what that says. */
  symbol: string | undefined;
  name: CodeName | undefined;
  /** The names of the functions that held the address in turn, if nothing tells which one ran. */
  candidates: string[];
  /** Undefined where its instructions are not at hand. */
  body: JitBody | undefined;
  row: Row | undefined;
  call: CallInstruction | undefined;
  state: FrameState;
  isJunk: boolean;
  /** What it is, if it was read from the runtime's memory. */
  read?: ReadFrame["kind"];
}

const MAX_TEMPLATE_BYTES = 256;
const MAX_TABLELESS_BYTES = 1 << 20;

export class JitSites {
  private readonly bodies = new Map<JitFunction, JitBody | undefined>();
  private readonly templates = new Map<ModuleCode, Uint8Array | undefined>();
  private readonly runtimes = new Map<Program, { images: number; runtime: Runtime | undefined }>();
  private readonly derived = new Map<Routine, DerivedRules | undefined>();

  constructor(private readonly binaries: Binaries) {}

  read({ module, program, epoch }: Image, address: Address, role: Role, printed: Wording | undefined): JitSite {
    if (printed?.read) return siteOfRead(printed.read);
    const { jit } = this.binaries.locator;
    // The code in a text was another machine's, or another moment's.
    const found = printed ? undefined : jit.occupantOf(module, address - role, epoch);
    const occupant = found?.rivals.length ? undefined : found;
    const symbol = occupant?.code.name ?? printed?.symbol;
    const given = symbol === undefined ? undefined : readCodeName(symbol);
    const name = given && occupant ? { ...given, ...given.runtime.originalOf?.(given, jit.sourceMaps) } : given;
    const body = occupant && this.bodyOf(occupant, program);
    const call = role === Role.Return ? body?.callEndingAt(address) : undefined;
    const row = body?.rowAt(address - role);
    const isMakingFrame = role === Role.Return && body?.isMakingFrameAt(address);
    return {
      runtime: name?.runtime ?? this.runtimeOf(program),
      symbol,
      name,
      candidates: found && !occupant ? [...new Set([...found.rivals, found.code].map(({ name }) => name))] : [],
      body,
      row,
      call,
      state: isMakingFrame
        ? FrameState.Mixed
        : body && row
          ? stateOf(row, body.arch)
          : stateByName(name, role, printed ? printed.distance === 0 : address === occupant?.code.start),
      isJunk: role === Role.Return && body !== undefined && !call && !mayBePlanted(name, body, address),
    };
  }

  /** The function whose instructions are at an address, if only one ever was. */
  onlyBodyAt({ module, program }: Image, address: Address): JitBody | undefined {
    const found = this.binaries.locator.jit.occupantOf(module, address, 0);
    return found?.file.functions.at(address).length === 1 ? this.bodyOf(found, program) : undefined;
  }

  /** The rules for a function of a runtime's binary that the runtime's own compiler made. */
  tablelessRules({ module }: Image, code: ModuleCode, routine: Routine): DerivedRules | undefined {
    return remember(this.derived, routine, () => {
      const { start, end } = routine;
      const tableless = runtimeOf([module.path])?.tableless;
      if (!code.namesAt(start).some((name) => tableless?.test(name)) || end - start > MAX_TABLELESS_BYTES)
        return undefined;
      return new DerivedRules(code.arch, code.range(start, end - start));
    });
  }

  /** Libraries are still being mapped while stacks are unwound. */
  runtimeOf(program: Program): Runtime | undefined {
    const { images } = program;
    const known = this.runtimes.get(program);
    if (known?.images === images.length) return known.runtime;
    const runtime = runtimeOf(images.map(({ module }) => module.path));
    this.runtimes.set(program, { images: images.length, runtime });
    return runtime;
  }

  private bodyOf({ file, code }: Occupant, program: Program): JitBody | undefined {
    return remember(this.bodies, code, () => {
      const name = readCodeName(code.name);
      // Python 3.15 writes a serial number over the code in its jitdump.
      if (name?.runtime.template) return this.copyOfTemplate(name.runtime, program, code);
      const contents = file.contentsOf?.(code);
      const wordSize = contents?.machine === ElfMachine.I386 ? 4 : 8;
      const arch = contents && archOfElf({ machine: contents.machine, wordSize });
      // What is described as having no frame is a block of stubs, or holds data.
      if (!arch || name?.frame === "none") return undefined;
      return new JitBody(
        arch,
        { bytes: contents.bytes, address: code.start, gotBase: 0 },
        name?.frame,
        contents.ehFrame,
      );
    });
  }

  private copyOfTemplate(runtime: Runtime, program: Program, { start, size }: JitFunction): JitBody | undefined {
    for (const { module } of program.images) {
      const isCandidate = module === program.images[0].module || runtime.binary?.test(fileNameOf(module.path));
      const code = isCandidate ? this.binaries.of(module).code : undefined;
      const bytes = code && remember(this.templates, code, () => templateIn(code, runtime));
      if (bytes && bytes.length <= size)
        return new JitBody(code.arch, { bytes, address: start, gotBase: 0 }, undefined);
    }
    return undefined;
  }
}

function siteOfRead({ runtime, kind, lines }: NonNullable<Wording["read"]>): JitSite {
  const { line, ...source } = lines[lines.length - 1];
  return {
    ...{ runtime: runtimeById(runtime), symbol: source.name, read: kind, candidates: [] },
    name: { ...source, kind: kind === "stub" ? "stub" : "function" },
    ...{ body: undefined, row: undefined, call: undefined, state: FrameState.Framed, isJunk: false },
  };
}

function templateIn(code: ModuleCode, { template = ["", ""] }: Runtime): Uint8Array | undefined {
  const [start, end] = template.map((name) => code.symbols.all().flatMap((table) => table.named(name))[0]?.address);
  return end > start && end - start <= MAX_TEMPLATE_BYTES ? code.range(start, end - start).bytes : undefined;
}

/** A rule that names a slot for the frame pointer may come just before it is set, but then its frame is not made yet. */
export function stateOf(row: Row, arch: Arch): FrameState {
  return stateByRow(row, arch) ?? (row.cfaOffset <= 2 * arch.wordSize ? FrameState.Untouched : FrameState.Reused);
}

function stateByName(name: CodeName | undefined, role: Role, isAtStart: boolean): FrameState {
  if (name?.frame === "continued") return FrameState.Reused;
  return (name?.frame === "none" || isAtStart) && role === Role.Instruction ? FrameState.Untouched : FrameState.Unknown;
}

/** Runtimes return into their stubs by design, and to discard a function, they point its return at a call that does so. */
function mayBePlanted(name: CodeName | undefined, body: JitBody, address: Address): boolean {
  return name?.kind === "stub" || name?.kind === "interpreter" || body.startsCallAt(address);
}
