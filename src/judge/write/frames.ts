import { OpKind } from "../../binary/arch/arch.ts";
import { type FrameId, Role } from "../../binary/frames.ts";
import type { Module } from "../../binary/module.ts";
import { FrameFlag, type Profile } from "../../profile/profile.ts";
import { type Row, tableOfRows } from "../../profile/tables.ts";
import { remember } from "../../util/memo.ts";
import { frameFacts, instructionAt } from "../diagnose/evidence.ts";
import type { Results } from "../results.ts";
import { RuntimeFrames } from "../runtime-frames.ts";
import type { Detail } from "./detail.ts";
import { describeModule } from "./modules.ts";
import type { ProfileNames } from "./names.ts";

/** The table of these frames, and the modules that they are in. */
export function writeFrames(
  results: Results,
  captured: readonly FrameId[],
  profileNames: ProfileNames,
  detail: Detail,
  mayLackCallers: boolean,
): Pick<Profile, "frames" | "modules"> {
  const { capture, sites, names } = results;
  const { frames } = capture;
  const modules = new Map<Module, number>([[capture.unmapped.module, 0]]);
  const mayHideRuntime = detail.hideRuntime || !detail.onlyExported;
  const runtime = mayHideRuntime ? new RuntimeFrames(capture, sites, (frame) => names.label(frame)) : undefined;
  const callsNothing = (frame: FrameId): boolean =>
    frames.role(frame) === Role.Instruction &&
    sites.of(frame).routine?.ops.some(({ kind }) => kind === OpKind.Call) === false;

  const rows = captured.map((frame): Row<"frames"> => {
    const image = frames.image(frame);
    const module = remember(modules, image.module, () => modules.size);
    const [offsetLow, offsetHigh] = frames.halves(frame, 0);
    const symbol = names.symbol(frame);
    const { rule, framePointer } = detail.evidence ? frameFacts(results, frame) : {};
    const flags =
      (frames.role(frame) === Role.Return ? FrameFlag.Return : 0) |
      (frames.hasAddress(frame) ? 0 : FrameFlag.NoAddress) |
      (frames.printed.get(frame)?.address === "unplaced" ? FrameFlag.Unplaced : 0) |
      (runtime?.hides(frame) ? FrameFlag.Runtime : 0) |
      (mayLackCallers && !detail.onlyExported && callsNothing(frame) ? FrameFlag.CallsNothing : 0) |
      (names.wasRead(frame) ? FrameFlag.Read : 0) |
      (symbol?.named ? 0 : FrameFlag.Unnamed);
    const [home, activity] = [{ module, path: image.module.path }, runtime?.activityBegunBy(frame)];
    return {
      module,
      image: image.id,
      offsetLow,
      offsetHigh,
      flags,
      location: profileNames.locate(frame, home, names, detail.names),
      activity: activity ? profileNames.locateGroup(activity, home) : 0,
      distance: symbol?.distance ?? 0,
      jitSymbol: profileNames.textId(names.codeName(frame) && sites.of(frame).jit?.symbol),
      rule: profileNames.textId(rule),
      framePointer: profileNames.textId(framePointer),
      instruction: detail.instructions ? profileNames.textId(instructionAt(results, frame)) : 0,
    };
  });
  return {
    frames: tableOfRows("frames", rows),
    modules: [...modules.keys()].map((module) => describeModule(results, module, detail.evidence ?? false)),
  };
}
