/** Finds the binaries of a stored profile again, for what needs machine code or more symbols. */
import { type FrameId, type Image, Program, Role } from "../binary/frames.ts";
import { FrameNames } from "../binary/symbolize/frame-names.ts";
import { createWorkspace, type Workspace } from "../import/workspace.ts";
import { hasFlag } from "../profile/frames.ts";
import type { Profile, ProfileModule } from "../profile/profile.ts";
import type { OpenOptions, OpenRecording } from "./open.ts";

export interface Reopened extends Workspace {
  names: FrameNames;
  /** The workspace's frame for one of the profile's. Undefined if no file could be told to be the one that ran. */
  frameOf(frame: number): FrameId | undefined;
}

/** Closing `opened` closes the binaries. */
export function reopenBinaries(profile: Profile, opened: OpenRecording, options: OpenOptions): Reopened {
  const info = { ...profile.recording, events: [...profile.events], skippedRecords: new Map() };
  const workspace = createWorkspace(info, { ...options, ...opened.places }, opened.warn);
  const { capture, locator, sites, symbolizer } = workspace;
  opened.onClose(() => locator.close());
  const program = new Program();
  const images = profile.modules.map((module): Image | undefined => {
    if (!canIdentify(module)) return undefined;
    const { kind, path, buildId, mapping: stored } = module;
    const inode = stored?.inode && { ...stored.inode, number: BigInt(stored.inode.number) };
    const mapping = stored && { ...stored, inode, buildId: stored.buildId ?? buildId };
    if (mapping) locator.noteMapping(mapping);
    return capture.frames.addImage(capture.addModule({ kind, path, mapping }), program);
  });
  const { module, offsetLow, offsetHigh } = profile.frames;
  const frameOf = (frame: number): FrameId | undefined => {
    const image = images[module[frame]];
    const role = hasFlag(profile, frame, "Return") ? Role.Return : Role.Instruction;
    const isPlaced = image && !hasFlag(profile, frame, "NoAddress") && !hasFlag(profile, frame, "Unplaced");
    return isPlaced ? capture.frames.internHalves(image, offsetLow[frame], offsetHigh[frame], role) : undefined;
  };
  return { ...workspace, names: new FrameNames(capture.frames, sites, symbolizer), frameOf };
}

/** A wrong file that has no build id to refute it would be taken again. */
function canIdentify({ kind, summary, buildId }: ProfileModule): boolean {
  return (
    kind === "kernel" ||
    ((kind === "file" || kind === "vdso") && (summary?.binary !== "wrong" || buildId !== undefined))
  );
}
