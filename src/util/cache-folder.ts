import { homedir, userInfo } from "node:os";
import { isAbsolute, join } from "node:path";

/** For what may be deleted at any time. Throws what `isFileProblem` recognises if the user has no home. */
export function cacheFolder(): string {
  const given = process.env.XDG_CACHE_HOME ?? "";
  // A relative path, as an empty HOME gives, would leave a cache in every working folder.
  if (isAbsolute(given)) return join(given, "stackproof");
  return join(isAbsolute(homedir()) ? homedir() : userInfo().homedir, ".cache", "stackproof");
}
