import type { Profile } from "../profile/profile.ts";
import { waitEvents } from "./weights.ts";

/** A shorter run is mostly its own start, and nobody waits for it. */
const LEAST_WALL_NS = 100e6;
const MOST_BUSY_SHARE = 0.5;

/** The run's times, if it was off the CPU for most of it and the recording does not say where. */
export function unexplainedWaiting(profile: Profile): { wallNs: number; cpuNs: number } | undefined {
  const { run } = profile.recording;
  const cpuNs = run?.cpuNs ?? run?.observedNs;
  if (!run || cpuNs === undefined || waitEvents(profile).length > 0) return undefined;
  return run.wallNs >= LEAST_WALL_NS && cpuNs < MOST_BUSY_SHARE * run.wallNs
    ? { wallNs: run.wallNs, cpuNs }
    : undefined;
}
