import { homedir } from "node:os";
import { join, resolve } from "node:path";

/** For what may be deleted at any time. Throws what `isFileProblem` recognises if the user has no home. */
export function cacheFolder(): string {
  return resolve(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "stackproof");
}
