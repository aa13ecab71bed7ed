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
  return error instanceof FormatError || error instanceof RangeError;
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
