import { createHash } from "node:crypto";
import { basename } from "node:path";
import type { MappedScript, SourceLine, SourceMaps } from "../memory/reader.ts";

const ANONYMOUS = "(anonymous)";

/** A module's name is a URL. */
export function pathOf(name: string): string {
  if (!name.startsWith("file://")) return name;
  return name
    .slice("file://".length)
    .replace(/(%[\da-f]{2})+/gi, (escaped) => Buffer.from(escaped.replaceAll("%", ""), "hex").toString());
}

/** Undefined for the program's own files. */
function packageOf(file: string): string | undefined {
  if (file.startsWith("node:")) return "node:*";
  return /.*\/node_modules\/((?:@[^/]+\/)?[^/]+)\//.exec(file)?.[1];
}

/** A function with no name is called after its place. */
export function describeFunction(name: string, file: string, definedAt: SourceLine["definedAt"]): SourceLine {
  const place = `${basename(file)}${definedAt ? `:${definedAt.line}` : ""}`;
  const shown = name || `${ANONYMOUS} ${place}`.trimEnd();
  return file ? { name: shown, file, definedAt, package: packageOf(file) } : { name: shown };
}

/** By the comment with which it ends. */
export function mappedScriptOf(file: string, text: string): MappedScript | undefined {
  const at = text.lastIndexOf("//# sourceMappingURL=");
  const url = at < 0 ? undefined : /^[^=]+=(\S+)\s*(\/\/.*\s*)?$/.exec(text.slice(at))?.[1];
  // Node drops a byte order mark from some kinds of script.
  return url ? { file, url, digest: createHash("md5").update(text.trimStart()).digest("hex") } : undefined;
}

/** Drops the column, which only served to look the line up. */
export function inOriginalSource({ column, ...source }: SourceLine, maps: SourceMaps): SourceLine {
  const { name, file, line, definedAt } = source;
  const start = file && definedAt && maps.originalOf(file, definedAt.line, definedAt.column ?? 1);
  if (!start) return source;
  const place = line && column ? maps.originalOf(file, line, column) : undefined;
  const described = describeFunction(name.startsWith(ANONYMOUS) ? "" : name, start.file, {
    line: start.line,
    column: start.column,
  });
  return { ...described, line: place?.file === start.file ? place.line : undefined };
}
