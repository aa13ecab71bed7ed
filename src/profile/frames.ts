/** Reading stacks and frames out of a profile's tables. */
import { fromHalves, highHalf, lowHalf } from "../util/address.ts";
import { FrameFlag, NONE, type Profile, type Thread } from "./profile.ts";

/** A stack's judged frames, leaf first. */
export function judgedFramesOf({ stacks }: Profile, stack: number): number[] {
  const { parent, judgedFrame } = stacks;
  const path: number[] = [];
  for (let at = stack; at !== NONE; at = parent[at]) path.push(judgedFrame[at]);
  return path;
}

/** Innermost first. The last is the function that the code belongs to. */
export function locationsOf({ frames, locations }: Profile, frame: number): number[] {
  const { inlinedInto } = locations;
  const chain: number[] = [];
  for (let at = frames.location[frame]; at !== NONE; at = inlinedInto[at]) chain.push(at);
  return chain;
}

export function hasFlag({ frames }: Profile, frame: number, flag: keyof typeof FrameFlag): boolean {
  return (frames.flags[frame] & FrameFlag[flag]) !== 0;
}

export function offsetOf({ frames }: Profile, frame: number): number {
  return fromHalves(frames.offsetLow[frame], frames.offsetHigh[frame]);
}

/** What to add to a frame's offset to get its address in a thread. */
export function loadBiasOf({ frames, loadBiases }: Profile, frame: number, { addressSpace }: Thread): number {
  return loadBiases[addressSpace][frames.image[frame]] ?? 0;
}

/** The offset plus a bias. Exact even for junk, which has no bias. */
export function halvesOf(profile: Profile, frame: number, bias: number): [low: number, high: number] {
  if (bias === 0) return [profile.frames.offsetLow[frame], profile.frames.offsetHigh[frame]];
  const address = offsetOf(profile, frame) + bias;
  return [lowHalf(address), highHalf(address)];
}

/** An offset inside the frame's instruction, which for a caller is the call. */
export function instructionOffsetOf(profile: Profile, frame: number): number {
  return offsetOf(profile, frame) - Number(hasFlag(profile, frame, "Return"));
}

/** It is a profile of Python, Java or JavaScript as they ran, whose reader wants the program's functions and not the runtime's. */
export function hasFramesFromMemory({ frames }: Profile): boolean {
  return frames.flags.some((flags) => flags & FrameFlag.Read);
}
