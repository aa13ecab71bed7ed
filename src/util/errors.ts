/** Bad usage or unreadable input. The message is one line that names the cause; the command exits 2. */
export class InputError extends Error {
  override name = "InputError";
}

/** Bytes that break their format's rules. Callers catch it and give up on that one table or file. */
export class FormatError extends Error {
  override name = "FormatError";
}

/** Reads past the end of a buffer throw RangeError, so in a parser that means damage too. */
export function isDamage(error: unknown): error is FormatError | RangeError {
  return error instanceof FormatError || (error instanceof RangeError && !isOutOfMemory(error));
}

const MEMORY_CODES = ["ENOMEM", "ERR_MEMORY_ALLOCATION_FAILED", "ERR_STRING_TOO_LONG"];
/** V8 marks these by their wording only. A full `Map` or string is as much as a process can hold. */
const OUT_OF_MEMORY = /allocation failed|could not allocate|out of memory|maximum size exceeded|invalid string length/i;

export function isOutOfMemory(error: unknown): boolean {
  const { code = "" } = (error ?? {}) as NodeJS.ErrnoException;
  return MEMORY_CODES.includes(code) || (error instanceof RangeError && OUT_OF_MEMORY.test(error.message));
}

/** Runs a parser, and gives undefined if its input is damaged. */
export function unlessDamaged<T>(parse: () => T): T | undefined {
  try {
    return parse();
  } catch (error) {
    if (isDamage(error)) return undefined;
    throw error;
  }
}

export type Warn = (message: string) => void;

/** "no space left on device" for an error from a system call; undefined for any other. */
export function systemReason(error: unknown): string | undefined {
  const { syscall, message } = (error ?? {}) as NodeJS.ErrnoException;
  return syscall ? (/^\w+: ([^,]+)/.exec(message)?.[1] ?? message) : undefined;
}
