import { realpathSync } from "node:fs";
import { basename } from "node:path";
import { CallGraph } from "../../../binary/code/call-graph.ts";
import type { ModuleCode } from "../../../binary/code/module-code.ts";
import type { ElfSymbol } from "../../../binary/formats/symbols.ts";
import { Program } from "../../../binary/frames.ts";
import { closeElf, openElf } from "../../../binary/locate/elf-files.ts";
import { librariesOf } from "../../../binary/locate/libraries.ts";
import { explained } from "../../../util/data-file.ts";
import { InputError, type Warn } from "../../../util/errors.ts";
import { isFileProblem, unlessFileProblem } from "../../../util/files.ts";
import { lazy, remember } from "../../../util/memo.ts";
import { printable } from "../../../util/text.ts";
import type { Workspace } from "../../workspace.ts";
import type { PrintedFrame } from "../printed.ts";
import { BUILD_ID_PATH } from "../tracers/frame-line.ts";
import { FunctionIndex } from "./function-index.ts";
import type { TextModules } from "./modules.ts";

export interface NamedBinary {
  path: string;
  code: ModuleCode;
  functions: FunctionIndex;
}

/** The binaries in which a line's name is looked for: the one that it names, or else `--exe` and its libraries. */
export class NamedBinaries {
  readonly exes: string[];
  private readonly opened = new Map<string, NamedBinary | undefined>();
  private readonly program = new Program();
  private readonly paths = new Map<string, string>();

  constructor(
    private readonly workspace: Workspace,
    private readonly modules: TextModules,
    exes: string[],
    private readonly warn: Warn,
  ) {
    this.exes = exes.map((path) => this.adopt(path));
  }

  /** `--exe` also stands for a file of its name or its build id that the text has somewhere else. */
  pathOf(printed: string): string {
    return remember(this.paths, printed, () => {
      const id = printed.startsWith(BUILD_ID_PATH) ? printed.slice(BUILD_ID_PATH.length) : undefined;
      // bcc gives a library's base name too.
      const known =
        id || printed.includes("/") ? this.exes : [...this.exes, ...this.searched().map(({ path }) => path)];
      if (!id) return known.find((path) => basename(path) === basename(printed)) ?? printed;
      const path =
        this.searched().find(({ code }) => code.elf.buildId()?.padEnd(id.length, "0") === id)?.path ?? printed;
      this.workspace.capture.info.buildIds.push({ path, buildId: id, kernel: false });
      return path;
    });
  }

  /** The first binary that has the line's name, as the dynamic loader would choose. */
  lookUp({ module, symbol }: PrintedFrame): { binary: NamedBinary; symbols: ElfSymbol[] } | undefined {
    const named = module?.startsWith("/") ? [this.open(module) ?? []].flat() : undefined;
    const fits = ({ path }: NamedBinary): boolean => module === undefined || basename(path) === module;
    for (const binary of symbol === undefined ? [] : (named ?? this.searched().filter(fits))) {
      const symbols = binary.functions.named(symbol as string);
      if (symbols.length > 0) return { binary, symbols };
    }
    return undefined;
  }

  readonly graph = lazy(() => new CallGraph(this.program, this.workspace.sites.binaries));

  private open(path: string): NamedBinary | undefined {
    return remember(this.opened, path, () => {
      const module = this.modules.ofUser(path, false);
      const { code } = this.workspace.sites.binaries.of(module);
      if (code) this.workspace.capture.frames.addImage(module, this.program);
      return code && { path, code, functions: FunctionIndex.of(code) };
    });
  }

  private readonly searched = lazy((): NamedBinary[] => {
    const paths = new Set([...this.exes, ...this.exes.flatMap((path) => this.librariesOf(path))]);
    return [...paths].flatMap((path) => this.open(path) ?? []);
  });

  private librariesOf(exe: string): string[] {
    const found = unlessFileProblem(() => librariesOf(exe).found);
    if (!found) this.warn(`--exe ${exe}: its list of libraries is damaged, so names are looked for in it alone`);
    return found ?? [];
  }

  /** Its build id finds it again whatever `--symfs` says, and finds its debug file. */
  private adopt(given: string): string {
    try {
      const path = realpathSync(given);
      const elf = openElf(path);
      const buildId = elf.buildId();
      closeElf(elf);
      if (buildId) this.workspace.capture.info.buildIds.push({ path, buildId, kernel: false });
      return path;
    } catch (error) {
      const failure = explained(error, `read ${printable(given)}`);
      if (failure !== error || !isFileProblem(error)) throw failure;
      throw new InputError(printable(`--exe ${given}: ${error.message}`));
    }
  }
}
