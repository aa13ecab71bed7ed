import type { Address } from "../../../util/address.ts";
import { Cursor } from "../../../util/cursor.ts";
import { FormatError } from "../../../util/errors.ts";
import { lazy, remember } from "../../../util/memo.ts";
import { lastAtMost } from "../../../util/search.ts";
import { Intervals } from "../intervals.ts";
import { At } from "./constants.ts";
import { type Encoding, readForm, sizeOfForm } from "./forms.ts";
import { type LineProgram, type LineSequence, runLineProgram } from "./line-program.ts";
import { readExtent } from "./sections.ts";
import type { UnitContext } from "./unit-context.ts";

interface FileEntry {
  name: string | undefined;
  directory: number;
  md5?: Uint8Array;
}

const [CONTENT_PATH, CONTENT_DIRECTORY, CONTENT_MD5] = [1, 2, 5];
const MAX_FILES = 1 << 18;

/** A unit's table from addresses to source lines. Its rows are decoded on first use. */
export class LineTable {
  private readonly program: LineProgram;
  private readonly version: number;
  private readonly directories: FileEntry[];
  private readonly files: FileEntry[];
  private readonly paths = new Map<number, string | undefined>();

  constructor(
    private readonly unit: UnitContext,
    offset: number,
  ) {
    const section = unit.dwarf.sections.line;
    const cursor = new Cursor(section.bytes(offset, section.parse(offset, readExtent).end));
    const { offsetSize } = readExtent(cursor);
    this.version = cursor.u16();
    if (this.version < 2 || this.version > 5) throw new FormatError(`a line table has version ${this.version}`);
    if (this.version === 5) cursor.at += 2;
    const headerSize = cursor.word(offsetSize);
    const code = cursor.bytes.subarray(cursor.at + headerSize);
    const instructionSize = cursor.u8();
    if (this.version >= 4) cursor.at++;
    const [startsAsStatement, lineBase, lineRange] = [cursor.u8() !== 0, cursor.i8(), cursor.u8()];
    const operandCounts = cursor.take(cursor.u8() - 1);
    if (lineRange === 0) throw new FormatError("a line table has a line range of 0");
    this.program = { code, instructionSize, startsAsStatement, lineBase, lineRange, operandCounts };
    const encoding = { version: this.version, addressSize: unit.addressSize, offsetSize };
    this.directories = this.version === 5 ? this.readEntries(cursor, encoding) : readOldEntries(cursor, false);
    this.files = this.version === 5 ? this.readEntries(cursor, encoding) : readOldEntries(cursor, true);
  }

  get fileCount(): number {
    return this.files.length;
  }

  /** The path for a file number, as rows, `call_file` and `decl_file` give it. */
  file(index: number): string | undefined {
    return remember(this.paths, index, () => {
      const entry = this.files[index];
      if (!entry?.name) return undefined;
      const isBuildDirectory = this.version === 5 && entry.directory === 0;
      const build = isBuildDirectory ? undefined : this.unit.root().string(At.CompilationDirectory);
      return joinPath(build, joinPath(this.directories[entry.directory]?.name, entry.name));
    });
  }

  /** In hex, if the compiler stated it, as Clang does. */
  md5Of(path: string): string | undefined {
    const md5 = this.files.find((entry, index) => entry.md5?.some(Boolean) && this.file(index) === path)?.md5;
    return md5 && Buffer.from(md5).toString("hex");
  }

  /** Each run of consecutive code, without those that the linker dropped. */
  readonly sequences = lazy((): LineSequence[] =>
    runLineProgram(this.program).filter(({ addresses }) => this.unit.dwarf.isCode(addresses[0])),
  );

  /** Of several rows at one address, the last describes the instruction. Line 0 marks code with no one line. */
  at(address: Address): { file?: string; line?: number } | undefined {
    const [sequence] = this.byAddress().at(address);
    if (!sequence) return undefined;
    const row = lastAtMost(sequence.addresses, address);
    return { file: this.file(sequence.files[row]), line: sequence.lines[row] || undefined };
  }

  private readonly byAddress = lazy(() => {
    const index = new Intervals<LineSequence>();
    for (const sequence of this.sequences()) index.add(sequence.addresses[0], sequence.end, sequence);
    return index;
  });

  private readEntries(cursor: Cursor, encoding: Encoding): FileEntry[] {
    const fields = Array.from({ length: cursor.u8() }, () => ({ content: cursor.uleb(), form: cursor.uleb() }));
    const count = cursor.uleb();
    if (count > MAX_FILES || count * fields.length > cursor.bytes.length) throw new FormatError("too many files");
    return Array.from({ length: count }, () => {
      const entry: FileEntry = { name: undefined, directory: 0 };
      for (const { content, form } of fields) {
        const value = readForm(cursor, form, sizeOfForm(form, encoding));
        if (content === CONTENT_PATH) entry.name = this.unit.string(form, value);
        if (content === CONTENT_DIRECTORY) entry.directory = Number(value);
        if (content === CONTENT_MD5 && value instanceof Uint8Array) entry.md5 = value;
      }
      return entry;
    });
  }
}

/** Before version 5, numbers start at 1. */
function readOldEntries(cursor: Cursor, areFiles: boolean): FileEntry[] {
  const entries: FileEntry[] = [{ name: undefined, directory: 0 }];
  for (let name = cursor.string(); name; name = cursor.string()) {
    const [directory] = areFiles ? [cursor.uleb(), cursor.uleb(), cursor.uleb()] : [0];
    if (entries.push({ name, directory }) > MAX_FILES) throw new FormatError("too many files");
  }
  return entries;
}

/** `..` is kept, since through a symbolic link it does not cancel the name before it. */
function joinPath(directory: string | undefined, name: string): string {
  return !directory || name.startsWith("/") ? name : `${directory.replace(/\/$/, "")}/${name}`;
}
