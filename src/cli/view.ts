import { spawn } from "node:child_process";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import type { Command } from "commander";
import type { CodeReader } from "../judge/code/reader.ts";
import { withProfiles } from "../judge/load.ts";
import { flagsFor } from "../judge/option-flags.ts";
import { hasFramesFromMemory } from "../profile/frames.ts";
import type { FunctionCode } from "../profile/function-code.ts";
import type { Profile } from "../profile/profile.ts";
import { Subject } from "../query/subject.ts";
import { byFunction } from "../query/sums.ts";
import type { Weight } from "../query/weights.ts";
import { waitEvents } from "../query/weights.ts";
import { refuseToOverwrite } from "../util/atomic-file.ts";
import { printable } from "../util/text.ts";
import type { ReaderFlags } from "./options.ts";
import {
  DEFAULT_FILE,
  hideOption,
  hideRuntimeOption,
  openOptions,
  showRuntimeOption,
  sourceDirOption,
  withReaderOptions,
} from "./options.ts";
import { defaultPagePath, PAGE_DETAIL, pageWeightOption, withArgumentsOption, writePage } from "./page.ts";
import { print, warn } from "./terminal.ts";

interface ViewFlags extends ReaderFlags {
  output?: string;
  open: boolean;
  source?: boolean;
  sourceDir?: string[];
  weight?: Weight;
  hide?: string[];
  withArguments?: boolean;
}

/** For each of self and total, under each weight. */
const FUNCTIONS_WITH_SOURCE = 100;
const LEAST_SHARE_FOR_SOURCE = 0.001;

const EXAMPLES = `
Examples:
  stackproof record -- ./app && stackproof view --source
  stackproof view perf.data -o profile.html --no-open`;

export function registerView(program: Command): void {
  const command = program
    .command("view")
    .description("explore time, callers, source and waits in the browser")
    .argument("[file]", "a recording, text or an archive; - is standard input", DEFAULT_FILE)
    .option("-o, --output <file>", "where to write the page (default: FILE.html)")
    .option("--no-open", "only write it")
    .option("--source", "embed the source and instructions of the hottest functions")
    .addOption(sourceDirOption())
    .addOption(pageWeightOption())
    .addOption(hideOption())
    .addOption(hideRuntimeOption())
    .addOption(showRuntimeOption())
    .addOption(withArgumentsOption())
    .addHelpText("after", EXAMPLES);
  withReaderOptions(command).action(view);
}

async function view(file: string, flags: ViewFlags): Promise<void> {
  const path = flags.output ?? defaultPagePath(file);
  refuseToOverwrite(path, [file, ...(flags.archive ?? [])]);
  const options = { ...openOptions(file, flags), sourceDirs: flags.sourceDir };
  await withProfiles(file, options, async (source, opened) => {
    const profile = await source({ ...PAGE_DETAIL, hide: flags.hide, hideRuntime: flags.hideRuntime });
    const hideRuntime = flags.hideRuntime ?? hasFramesFromMemory(profile);
    const reader = flags.source && new (await import("../judge/code/reader.ts")).CodeReader(profile, opened, options);
    const code = reader ? await hottestCode(profile, reader, hideRuntime) : undefined;
    await writePage(path, profile, { ...flags, opensOn: "profile", hideRuntime, code, readerFlags: flagsFor(options) });
  });
  await print(`${printable(resolve(path))}\n`);
  if (flags.open) openInBrowser(path);
}

async function hottestCode(
  profile: Profile,
  reader: CodeReader,
  hideRuntime: boolean,
): Promise<Record<number, FunctionCode>> {
  const wanted = new Set<number>();
  for (const weight of waitEvents(profile).length > 0 ? (["period", "blocked"] as const) : (["period"] as const)) {
    for (const inline of [false, true]) {
      const subject = new Subject(profile, { weight, inline, hideRuntime });
      const rows = [...subject.sumBy(byFunction)[0].values()].filter(
        ({ total }) => total >= LEAST_SHARE_FOR_SOURCE * subject.total,
      );
      for (const column of ["self", "total"] as const) {
        const hottest = rows.sort((a, b) => b[column] - a[column]).slice(0, FUNCTIONS_WITH_SOURCE);
        for (const row of hottest) if (row[column] > 0) wanted.add(row.place.functionId);
      }
    }
  }
  const code: Record<number, FunctionCode> = {};
  for (const id of wanted) {
    const read = await reader.read(id, true);
    code[id] = { ...read, sources: read.sources.map((source) => ({ ...source, path: null })) };
  }
  return code;
}

/** Under sudo the browser would run as root, which is nobody's wish. */
function openInBrowser(path: string): void {
  const { BROWSER, DISPLAY, WAYLAND_DISPLAY, SUDO_USER } = process.env;
  const [opener, ...words] =
    BROWSER?.split(":")[0].trim().split(/ +/) ?? (DISPLAY || WAYLAND_DISPLAY ? ["xdg-open"] : []);
  if (!opener || SUDO_USER) return;
  spawn(opener, [...words.filter((word) => word !== "%s"), pathToFileURL(path).href], {
    detached: true,
    stdio: "ignore",
  })
    .on("error", () => warn(`${opener} could not be started, so open the page yourself`))
    .unref();
}
