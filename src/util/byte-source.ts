/** Random access to a file's bytes, so that parsers need no I/O of their own. */
export interface ByteSource {
  readonly size: number;
  /** The bytes in that range, or fewer if the file ends first. The caller may keep them. */
  read(offset: number, length: number): Uint8Array;
}

export function sourceOfBytes(bytes: Uint8Array): ByteSource {
  return { size: bytes.length, read: (offset, length) => bytes.subarray(offset, offset + length) };
}
