/** Where Go's runtime departs from the usual rules of calls and frames. */
import type { Site } from "./sites.ts";

function isGoFunction({ code, routine }: Site, pattern: RegExp): boolean {
  return Boolean(routine && code?.namesAt(routine.start).some((name) => pattern.test(name)));
}

/** It runs its callee on the thread's own stack, while its caller's frames stay on the goroutine's. */
export function switchesStacks(site: Site): boolean {
  return site.code?.isGo === true && isGoFunction(site, /^runtime\.(systemstack|asmcgocall)(\.abi0)?$/);
}

/** It has no frame of its own, but its caller builds a frame record for it. */
export function isLentFrame(site: Site): boolean {
  return site.code?.isGo === true && isGoFunction(site, /^runtime\.duff(zero|copy)/);
}
