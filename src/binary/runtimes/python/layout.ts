/** Where CPython keeps things, by version. The names in comments are those of its headers. */
import type { RuntimeBinary } from "../memory/reader.ts";

export interface Layout {
  minor: number;
  /** `_PyRuntimeState.interpreters.head` */
  firstInterpreter: number;
  interpreter: { next: number; firstThread: number };
  /** Until 3.12, each call of the evaluator has a `_PyCFrame` on the C stack. */
  thread: { next: number; frame?: number; cFrame?: number };
  cFrame?: { frame?: number; previous: number };
  frame: { code: number; previous: number; instruction: number; function: number; owner: number; locals: number };
  code: { file: number; name: number; lines: number; firstLine: number; flags: number; bytecode: number };
  /** `co_stacksize` and `co_nlocalsplus`, which give a frame's size. */
  slots: [number, number];
  /** Where a string's characters start, if they are ASCII and if not. */
  characters: [ascii: number, other: number];
}

/** The registers that survive a call, and so the only ones in which the evaluator keeps its variables for long. */
export const KEPT_REGISTERS = [3, 6, 12, 13, 14, 15];

export const TYPE = 8;
export const SIZE = 16;
export const BYTES_DATA = 32;
export const STRING_STATE = 32;
/** From 3.11: `stacktop`, an index that is -1 while the frame runs. From 3.14: `stackpointer`. */
export const FRAME_STACK = 64;
/** 3.11's `is_entry`. */
export const FRAME_IS_ENTRY = 68;
/** From 3.12, the `owner` of the frame that each call of the evaluator keeps on the C stack. */
export const OWNED_BY_EVALUATOR = 3;

const PYTHON_3_10: Layout = {
  minor: 10,
  firstInterpreter: 32,
  interpreter: { next: 0, firstThread: 8 },
  thread: { next: 8, frame: 24, cFrame: 48 },
  cFrame: { previous: 8 },
  frame: { code: 32, previous: 24, instruction: 96, function: 0, owner: 0, locals: 0 },
  code: { file: 104, name: 112, lines: 120, firstLine: 40, flags: 36, bytecode: 48 },
  slots: [32, 28],
  characters: [48, 72],
};

const PYTHON_3_11: Layout = {
  minor: 11,
  firstInterpreter: 40,
  interpreter: { next: 0, firstThread: 16 },
  thread: { next: 8, cFrame: 56 },
  cFrame: { frame: 8, previous: 16 },
  frame: { code: 32, previous: 48, instruction: 56, function: 0, owner: 69, locals: 72 },
  code: { file: 112, name: 128, lines: 136, firstLine: 72, flags: 48, bytecode: 184 },
  slots: [68, 76],
  characters: [48, 72],
};

const PYTHON_3_12: Layout = {
  minor: 12,
  firstInterpreter: 40,
  interpreter: { next: 0, firstThread: 72 },
  thread: { next: 8, cFrame: 56 },
  cFrame: { frame: 0, previous: 8 },
  frame: { code: 0, previous: 8, instruction: 56, function: 16, owner: 70, locals: 72 },
  code: { file: 112, name: 128, lines: 136, firstLine: 68, flags: 48, bytecode: 192 },
  slots: [64, 72],
  characters: [40, 56],
};

/** From 3.13, `_PyRuntime` starts with `_Py_DebugOffsets`. These are where its parts start. */
const DEBUG_OFFSETS: Record<number, { thread: number; frame: number; code: number }> = {
  13: { thread: 152, frame: 224, code: 272 },
  14: { thread: 176, frame: 248, code: 312 },
  15: { thread: 176, frame: 312, code: 376 },
};
const FREE_THREADED = 16;

function publishedLayout({ memory }: RuntimeBinary, runtime: number, minor: number): Layout {
  const { thread, frame, code } = DEBUG_OFFSETS[minor];
  const at = (part: number, index: number): number => memory.word(runtime + part + 8 * index);
  return {
    ...PYTHON_3_12,
    minor,
    firstInterpreter: at(24, 2),
    interpreter: { next: at(48, 2), firstThread: at(48, 3) },
    thread: { next: at(thread, 2), frame: at(thread, 4) },
    cFrame: undefined,
    frame: {
      code: at(frame, 2),
      previous: at(frame, 1),
      instruction: at(frame, 3),
      function: PYTHON_3_12.frame.function,
      owner: at(frame, 5),
      locals: at(frame, 4),
    },
    code: {
      file: at(code, 1),
      name: at(code, 3),
      lines: at(code, 4),
      firstLine: at(code, 5),
      flags: PYTHON_3_12.code.flags,
      bytecode: at(code, 9),
    },
  };
}

/** The layout, or why there is none. */
export function layoutOf(binary: RuntimeBinary): Layout | string {
  const { memory, symbol } = binary;
  const [runtime, version] = [symbol("_PyRuntime"), symbol("Py_Version")];
  // `Py_Version` came with 3.11, and `PyIter_Send` with 3.10.
  if (!runtime || !(version ?? symbol("PyIter_Send"))) return "it is older than 3.10, or does not export its symbols";
  const minor = version ? memory.u8(version.address + 2) : 10;
  if (minor < 13 && symbol("_Py_ForgetReference")) return "it was built to trace references";
  const fixed = [PYTHON_3_10, PYTHON_3_11, PYTHON_3_12].find((layout) => layout.minor === minor);
  if (fixed) return fixed;
  if (!DEBUG_OFFSETS[minor]) return `3.${minor} is newer than this version of stackproof knows`;
  if (memory.word(runtime.address + FREE_THREADED) !== 0) return "it is a free-threaded build";
  return publishedLayout(binary, runtime.address, minor);
}
