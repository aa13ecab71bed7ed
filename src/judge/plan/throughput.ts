/** Keeps the rate, the size of a sample and the ring buffer in step, so that no samples are lost. */
import { type Limits, ringBytes } from "./allowance.ts";
import { isClock, isEverySwitch, samplesEveryHit, termOf } from "./events.ts";
import type { Plan } from "./plan.ts";

/**
 * Primes far from round numbers, so that samples fall all over a program's tick within a few ticks. At 999 Hz they would
 * take a second to drift through a tick of one millisecond.
 */
const RATES = [9371, 4673, 2341, 1171, 587, 293, 149, 73, 41, 19, 7];
export const USUAL_RATE = 1171;
const FASTEST_RATE = 10 * USUAL_RATE + 1;
const PERFS_RATE = 4000;
const PERFS_RING = 512 << 10;
/** A ring buffer should take this long to fill, since perf may wait for a CPU or the disk. */
const RING_SECONDS = 0.08;
const CHAIN_SAMPLE_BYTES = 512;
const CHAIN_RING_BYTES = 2 << 20;
/** By this much a ring buffer grows, or a rate falls, when samples were lost. */
const RELIEF = 4;

function sampleBytes({ fields: { stacks } }: Plan): number {
  return stacks?.mode === "dwarf" ? stacks.dumpSize : CHAIN_SAMPLE_BYTES;
}

function periodOf(plan: Plan): number | undefined {
  const { rate } = plan.fields;
  const term = plan.events
    .filter((event) => !isEverySwitch(event))
    .map((event) => termOf(event, "period"))
    .find(Boolean);
  return term ? Number(term) : rate && "period" in rate ? rate.period : undefined;
}

/** Samples each second on a busy CPU. Undefined where the program decides, as it does for a tracepoint. */
function hertzOf(plan: Plan, limits: Limits): number | undefined {
  const { events } = plan;
  const { rate, subcommand } = plan.fields;
  const period = periodOf(plan);
  if (period) return events.length > 0 && events.every(isClock) ? 1e9 / period : undefined;
  const term = events.map((event) => termOf(event, "freq")).find(Boolean);
  if (term) return Number(term);
  if (rate && "hertz" in rate) return rate.hertz;
  if (plan.has("freq")) return limits.maxSampleRate;
  return events.some(samplesEveryHit) || subcommand.length > 1 ? undefined : PERFS_RATE;
}

function atMost(plan: Plan, hertz: number): Plan {
  return plan.without("freq").withRate({ hertz: RATES.find((rate) => rate <= Math.ceil(hertz)) ?? 1 });
}

function sustainableHertz(plan: Plan): number {
  return (plan.fields.ringBytes ?? PERFS_RING) / sampleBytes(plan) / RING_SECONDS;
}

function withRing(plan: Plan, bytes: number): Plan {
  return plan.has("mmap-pages") || bytes <= (plan.fields.ringBytes ?? PERFS_RING)
    ? plan
    : plan.with({ ringBytes: bytes });
}

/** The ring buffer that suits the plan's mode. */
export function usualRing({ fields: { stacks } }: Plan, limits: Limits): number {
  return ringBytes(limits, stacks?.mode === "dwarf" ? undefined : CHAIN_RING_BYTES);
}

/** Chooses a rate, where the plan leaves it to perf. */
export function withUsualRate(plan: Plan, limits: Limits): Plan {
  const isOpen = !plan.fields.rate && !plan.has("freq") && hertzOf(plan, limits) === PERFS_RATE;
  return isOpen ? atMost(plan, Math.min(USUAL_RATE, sustainableHertz(plan), limits.maxSampleRate)) : plan;
}

/** For short-lived tasks. Our own recorder drains a ring far sooner than perf does. */
export function fastestHertz(plan: Plan, limits: Limits): number {
  return Math.min(FASTEST_RATE, 10 * sustainableHertz(plan), limits.maxSampleRate / 2);
}

/** For a plan whose samples have grown: a larger ring buffer, and a lower rate only if that is not enough. */
export function withRoomForSamples(plan: Plan, limits: Limits): Plan {
  const roomy = withUsualRate(withRing(plan, usualRing(plan, limits)), limits);
  return (hertzOf(roomy, limits) ?? 0) > sustainableHertz(roomy) ? atMost(roomy, sustainableHertz(roomy)) : roomy;
}

export function withLargerRing(plan: Plan, limits: Limits): Plan {
  const wanted = Math.max(RELIEF * (plan.fields.ringBytes ?? PERFS_RING), ringBytes(limits));
  return withRing(plan, ringBytes(limits, wanted));
}

/** For a plan that lost samples. If its ring buffer was large enough, the disk or perf itself could not keep up. */
export function withLessPressure(plan: Plan, limits: Limits): Plan {
  const roomy = withLargerRing(plan, limits);
  const hertz = hertzOf(plan, limits);
  if (hertz === undefined) {
    const period = periodOf(plan);
    return period && !plan.events.some(samplesEveryHit) ? roomy.withRate({ period: RELIEF * period }) : roomy;
  }
  const wasTooSmall = hertz > sustainableHertz(plan);
  const limit = Math.min(sustainableHertz(roomy), wasTooSmall ? hertz : hertz / RELIEF);
  return limit < hertz ? atMost(roomy, limit) : roomy;
}
