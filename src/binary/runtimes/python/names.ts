import { basename } from "node:path";

/** `<module>` and a `<lambda>` outside any function would all look alike. */
export function functionName(qualifiedName: string, file: string): string {
  const isNameless = qualifiedName.startsWith("<") && !qualifiedName.includes(".");
  return isNameless ? `${qualifiedName} ${basename(file)}` : qualifiedName;
}

/** The top-level name by which an installed or standard module is imported. Undefined for the program's own files. */
export function packageOf(file: string): string | undefined {
  return (/.*\/(?:site|dist)-packages\/([^/.]+)/.exec(file) ??
    /(?:\/lib(?:64)?\/python3\.\d+\/|^<frozen )([^/.>]+)/.exec(file))?.[1];
}
