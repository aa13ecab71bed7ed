/** "512 KiB", "19.5 KiB", "32 MiB". */
export function byteSize(bytes: number): string {
  const [unit, name] = bytes >= 1 << 20 ? [1 << 20, "MiB"] : [1 << 10, "KiB"];
  return `${Number((bytes / unit).toFixed(1))} ${name}`;
}
