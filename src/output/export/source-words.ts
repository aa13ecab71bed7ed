/** Why a file's text is not shown, for the terminal and the page. */

import type { SourceState } from "../../profile/function-code.ts";
import type { Annotation } from "../../query/annotation.ts";

const SOURCE_WARNINGS: Partial<Record<SourceState, (path: string) => string>> = {
  changed: (path) =>
    `${path} has changed since the build, so its text is not shown; --source-dir names a folder with the right one`,
  newer: (path) =>
    `${path} is newer than the build and may have changed, so its text is not shown; if it is the same, name its folder with --source-dir`,
  unverified: (path) => `${path} is newer than the build, and no checksum says whether it has changed`,
  missing: (path) => `${path} was not found; --source-dir names a folder to search`,
};

/** Of the files that are missing, only the function's own is worth a warning. */
export function sourceWarnings({ sources, lines }: Annotation): string[] {
  return sources
    .filter(({ state, file }) => state !== "missing" || file === lines[0].file)
    .flatMap(({ state, path, file }) => SOURCE_WARNINGS[state]?.(path ?? file) ?? []);
}
