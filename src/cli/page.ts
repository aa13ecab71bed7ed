/** What the commands that write a page share. */

import { Option } from "commander";
import type { Detail } from "../judge/write/detail.ts";
import type { PageOptions } from "../output/html/pack.ts";
import type { Profile } from "../profile/profile.ts";
import { WEIGHTS } from "../query/weights.ts";
import { writeAtomically } from "../util/atomic-file.ts";
import { InputError } from "../util/errors.ts";
import { unlessFileProblem, withFile } from "../util/files.ts";
import { basename, printable } from "../util/text.ts";

export const PAGE_DETAIL: Detail = {
  names: "lines",
  samples: "each",
  timeAxis: true,
  evidence: true,
  instructions: true,
  diagnosis: true,
};

/** A page has its title within this many. */
const TITLE_BYTES = 4096;

export function withArgumentsOption(): Option {
  return new Option("--with-arguments", "let the page show the recorded command, which may hold secrets");
}

export function pageWeightOption(): Option {
  return new Option("--weight <weight>", "what widths count when the page opens").choices(WEIGHTS);
}

export async function writePage(path: string, profile: Profile, options: PageOptions): Promise<void> {
  const { renderHtml } = await import("../output/html/render.ts");
  const page = renderHtml(profile, options);
  await writeAtomically(path, (output) => output.write(page));
}

/** A page of `perf.data` is `perf.data.html`, in the working folder. Another file of that name is not replaced. */
export function defaultPagePath(file: string): string {
  const path = `${file === "-" ? "stdin" : basename(file.replace(/\/+$/, ""))}.html`;
  const head = unlessFileProblem(() => withFile(path, (old) => old.read(0, TITLE_BYTES)));
  if (head?.length && !new TextDecoder().decode(head).includes(" · stackproof</title>"))
    throw new InputError(printable(`${path} is there already, and is no page of ours: name another file`));
  return path;
}
