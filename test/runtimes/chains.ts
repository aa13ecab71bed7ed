/** Scores stacks against the calls that every shop program makes. */
import { rmSync } from "node:fs";
import { stacksOf } from "../support/names.ts";

const CHAINS = ["serve handle parse scan", "serve handle index mix", "serve handle order"].map((chain) =>
  chain.split(" "),
);
const OWN = /^(?:main\.|Shop\.|Shop::|shop:)?(serve|handle|parse|scan|index|mix|order)(?:$|[(/])/;
/** The JVM does not say which method its interpreter runs, so such a frame may be any. */
const ANY = "Interpreter";

export const isTrusted = ({ verdict }) => verdict === "whole" || verdict === "plausible";

/** Outermost first. */
function chainOf({ frames }) {
  const names = frames.flatMap(({ symbol, file, space }) => {
    const isOwn = space === "user" && (file === undefined || /(shop|calls)\.\w+$/i.test(file));
    return symbol === ANY ? ANY : (isOwn && OWN.exec(symbol ?? "")?.[1]) || [];
  });
  return names.reverse();
}

function isTrue(chain) {
  const first = chain.findIndex((name) => name !== ANY);
  const named = chain.slice(first, chain.findLastIndex((name) => name !== ANY) + 1);
  return CHAINS.some((truth) => {
    const depth = truth.indexOf(named[0]);
    return depth >= 0 && depth <= first && named.every((name, at) => name === ANY || name === truth[depth + at]);
  });
}

/**
 * `trueShare` is of the program's own work: the samples that show one of its functions, and every incomplete stack that
 * its threads had meanwhile, except for those of Go's collector and page allocator, which run on a stack of their own.
 * `impossibleShare` is of all whole and plausible stacks.
 */
export function score(samples) {
  const own = samples.filter((sample) => chainOf(sample).some((name) => name !== ANY));
  const threads = new Set(own.map(({ tid }) => tid));
  const meanwhile = samples.slice(samples.indexOf(own[0]), samples.indexOf(own.at(-1)) + 1);
  const isOnSystemStack = ({ frames }) => /^runtime\.systemstack/.test(frames.at(-1)?.symbol);
  const lost = meanwhile.filter(
    (sample) => threads.has(sample.tid) && !isTrusted(sample) && !own.includes(sample) && !isOnSystemStack(sample),
  );
  const wrong = own.filter((sample) => !isTrue(chainOf(sample)));
  return {
    work: own.length + lost.length,
    trueShare: (own.length - wrong.length) / (own.length + lost.length),
    impossibleShare: wrong.filter(isTrusted).length / (samples.filter(isTrusted).length || 1),
  };
}

/** Runtimes leave their maps and dumps in /tmp. */
export function removeMaps(samples) {
  for (const pid of new Set(samples.map(({ pid }) => pid))) {
    for (const name of [`perf-${pid}.map`, `perfinfo-${pid}.map`, `jit-${pid}.dump`])
      rmSync(`/tmp/${name}`, { force: true });
  }
}

/** Reads a recording for the last time. */
export function lastStacksOf(folder, args) {
  const samples = stacksOf(folder, args);
  removeMaps(samples);
  return samples;
}
