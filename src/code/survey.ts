import { OpKind } from "../arch/arch.ts";
import { archOfElf } from "../arch/select.ts";
import type { Fde } from "../binary/cfi/entries.ts";
import type { ElfFile } from "../binary/elf.ts";
import { SymbolTable } from "../binary/symbols.ts";
import { FrameState, hasFrameRecord, stateByRow } from "./frame-state.ts";
import { ModuleCode } from "./module-code.ts";
import type { Routine } from "./routine.ts";

/** Counts cover functions that use the stack: compilers give the others no frame under any flags. */
export interface Survey {
  functions: number;
  withFramePointer: number;
  codeBytes: number;
  bytesWithFramePointer: number;
  /** The tables cover the binary's own code, and not only the start-up files and the PLT. */
  hasUnwindTables: boolean;
  /** In bytes, among the frames whose size the tables state. */
  largestFrame: number;
}

const NO_COUNTS = { functions: 0, withFramePointer: 0, codeBytes: 0, bytesWithFramePointer: 0 };
const FUNCTIONS_TO_DECODE = 400;
const FUNCTIONS_TO_SAMPLE = 200;
const sampled = new WeakMap<ModuleCode, boolean>();

/** How much of a binary keeps frame pointers, from all of its functions or about `limit` of them. */
export function surveyFramePointers(elf: ElfFile, limit = Number.POSITIVE_INFINITY): Survey {
  const arch = archOfElf(elf);
  return arch
    ? surveyCode(new ModuleCode(elf, arch), limit)
    : { ...NO_COUNTS, hasUnwindTables: false, largestFrame: 0 };
}

/** From a sample of its functions. */
export function mostlyKeepsFramePointers(code: ModuleCode): boolean {
  if (!sampled.has(code)) sampled.set(code, keepsFramePointers(surveyCode(code, FUNCTIONS_TO_SAMPLE)));
  return sampled.get(code) === true;
}

function surveyCode(code: ModuleCode, limit: number): Survey {
  const { elf, arch } = code;
  const survey = { ...NO_COUNTS };
  const count = ({ start, end }: Routine | Fde, framed: boolean): void => {
    survey.functions++;
    survey.codeBytes += end - start;
    survey.withFramePointer += Number(framed);
    survey.bytesWithFramePointer += framed ? end - start : 0;
  };

  const fdes = [...code.tables.fdes(limit)].filter(({ start }) => !code.stubs.at(start) && start !== elf.entry);
  const usingStack = fdes.filter((fde) => code.tables.rows(fde).length > 1);
  const hasUnwindTables = usingStack.length > 0 || fdes.length > 1;
  if (hasUnwindTables && !code.isGo) for (const fde of usingStack) count(fde, isFramed(code, fde));
  else
    for (const routine of someNamedRoutines(code)) if (routine.calls().length > 0) count(routine, setsFrame(routine));

  let largestFrame = 0;
  for (const row of usingStack.flatMap((fde) => code.tables.rows(fde))) {
    if (row.cfaRegister === arch.sp) largestFrame = Math.max(largestFrame, row.cfaOffset);
  }
  return { ...survey, hasUnwindTables, largestFrame };
}

export function keepsFramePointers({ functions, withFramePointer }: Survey): boolean {
  return functions > 0 && withFramePointer >= 0.5 * functions;
}

function isFramed(code: ModuleCode, fde: Fde): boolean {
  const { arch } = code;
  const rows = code.tables.rows(fde);
  if (rows.some((row) => stateByRow(row, arch) === FrameState.Framed)) return true;
  // On aarch64 GCC goes on describing the frame by the stack pointer.
  return (
    arch.linkRegister !== undefined &&
    rows.some((row) => hasFrameRecord(row, arch)) &&
    setsFrame(code.routineAt(fde.start))
  );
}

function setsFrame(routine: Routine | undefined): boolean {
  return routine?.ops.some(({ kind }) => kind === OpKind.SetFrame) ?? false;
}

function someNamedRoutines(code: ModuleCode): Routine[] {
  const table = SymbolTable.of(code.elf, "static") ?? SymbolTable.of(code.elf, "dynamic");
  const symbols = [...(table?.functions() ?? [])].filter(({ size, address }) => size > 0 && address !== code.elf.entry);
  const stride = Math.ceil(symbols.length / FUNCTIONS_TO_DECODE);
  return symbols.flatMap(({ address }, index) => (index % stride === 0 && code.routineAt(address)) || []);
}
