import { OpKind } from "../arch/arch.ts";
import { archOfElf } from "../arch/select.ts";
import type { ElfFile } from "../formats/elf.ts";
import { isGoCode } from "../formats/go-functions.ts";
import type { RuleEntry } from "../formats/rules/row.ts";
import { learnOnce } from "../index/binary-index.ts";
import { FrameState, hasFrameRecord, stateByRow } from "./frame-state.ts";
import { ModuleCode } from "./module-code.ts";
import type { Code, Routine } from "./routine.ts";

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
const framedC = new WeakMap<Code, boolean>();
const sampled = new WeakMap<Code, Survey>();

/** How much of a binary keeps frame pointers, from all of its functions or about `limit` of them. */
export function surveyFramePointers(elf: ElfFile, limit = Number.POSITIVE_INFINITY): Survey {
  const arch = archOfElf(elf);
  return arch
    ? learnOnce(elf, `survey of ${limit} functions`, () => surveyCode(new ModuleCode(elf, arch), limit))
    : { ...NO_COUNTS, hasUnwindTables: false, largestFrame: 0 };
}

/** From a sample of its functions. */
export function quickSurvey(code: Code): Survey {
  const survey = sampled.get(code) ?? surveyCode(code, FUNCTIONS_TO_SAMPLE);
  sampled.set(code, survey);
  return survey;
}

export function mostlyKeepsFramePointers(code: Code): boolean {
  const survey = quickSurvey(code);
  return survey.functions > 0 && 2 * survey.withFramePointer >= survey.functions;
}

/** Of the code that was compiled like this routine. Go always keeps them, whatever the C code beside it does. */
export function neighboursKeepFramePointers({ code, isGo }: Routine): boolean {
  if (!code.isGo) return mostlyKeepsFramePointers(code);
  if (isGo) return true;
  if (!framedC.has(code)) {
    const isC = ({ start }: RuleEntry): boolean => !code.stubs.at(start) && !isGoCode(code.elf, start);
    const entries = code.tables.entries(FUNCTIONS_TO_SAMPLE).filter((entry) => isC(entry) && entry.rows().length > 1);
    framedC.set(code, 2 * entries.filter((entry) => isFramed(code, entry)).length > entries.length);
  }
  return framedC.get(code) as boolean;
}

/** Hand-written assembly and start-up code keep no frame pointer even where all compiled code does. */
export function keepsFramePointersThroughout({ codeBytes, bytesWithFramePointer }: Survey): boolean {
  return codeBytes > 0 && bytesWithFramePointer >= 0.9 * codeBytes;
}

function surveyCode(code: Code, limit: number): Survey {
  const { elf, arch } = code;
  const survey = { ...NO_COUNTS };
  const count = ({ start, end }: Routine | RuleEntry, framed: boolean): void => {
    survey.functions++;
    survey.codeBytes += end - start;
    survey.withFramePointer += Number(framed);
    survey.bytesWithFramePointer += framed ? end - start : 0;
  };

  const entries = code.tables.entries(limit).filter(({ start }) => !code.stubs.at(start) && start !== elf.entry);
  const usingStack = entries.filter((entry) => entry.rows().length > 1);
  const hasUnwindTables = usingStack.length > 0 || entries.length > 1;
  if (hasUnwindTables && !code.isGo && entries[0].isFunction)
    for (const entry of usingStack) count(entry, isFramed(code, entry));
  else
    for (const routine of someNamedRoutines(code)) if (routine.calls().length > 0) count(routine, setsFrame(routine));

  let largestFrame = 0;
  for (const row of usingStack.flatMap((entry) => entry.rows())) {
    if (row.cfaRegister === arch.sp) largestFrame = Math.max(largestFrame, row.cfaOffset);
  }
  return { ...survey, hasUnwindTables, largestFrame };
}

function isFramed(code: Code, entry: RuleEntry): boolean {
  const { arch } = code;
  const rows = entry.rows();
  if (rows.some((row) => stateByRow(row, arch) === FrameState.Framed)) return true;
  // On aarch64 GCC goes on describing the frame by the stack pointer.
  return (
    !arch.hasFrameRecordOnTop && rows.some((row) => hasFrameRecord(row, arch)) && setsFrame(code.routineAt(entry.start))
  );
}

function setsFrame(routine: Routine | undefined): boolean {
  return routine?.ops.some(({ kind }) => kind === OpKind.SetFrame) ?? false;
}

function someNamedRoutines(code: Code): Routine[] {
  const table = code.symbols.own() ?? code.symbols.dynamic();
  const symbols = [...(table?.functions() ?? [])].filter(({ size, address }) => size > 0 && address !== code.elf.entry);
  const stride = Math.ceil(symbols.length / FUNCTIONS_TO_DECODE);
  return symbols.flatMap(({ address }, index) => (index % stride === 0 && code.routineAt(address)) || []);
}
