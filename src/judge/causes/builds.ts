/** Cures that change how the user's own code is compiled. */
import { mostlyKeepsFramePointers, quickSurvey } from "../../binary/code/survey.ts";
import type { FrameId } from "../../binary/frames.ts";
import type { Language } from "../../binary/symbolize/language.ts";
import type { Cure } from "../../profile/diagnosis.ts";
import { type BlamedModule, type CauseContext, moduleName } from "./cause.ts";

export const C_FRAME_FLAGS = "-fno-omit-frame-pointer -mno-omit-leaf-frame-pointer";
const RUST_FRAME_FLAGS = "-C force-frame-pointers=yes";

/** Without debug information, a function that lacks the unwind rules that its neighbours have is taken for assembly. */
export function languageOf({ names, sites, capture }: CauseContext, frame: FrameId): Language["language"] {
  const { code, row, image } = sites.of(frame);
  const { language } = names.symbolizer.language(image.module, capture.frames.lookupOffset(frame));
  const isOdd = language !== "go" && code && !row && quickSurvey(code).hasUnwindTables;
  return isOdd && !names.sourceFrames(frame).at(-1)?.file ? "assembly" : language;
}

/** Undefined if no flag would give the function a frame: Go has no such flag, and others may have had it already. */
export function frameFlagsFor(context: CauseContext, frame: FrameId): string | undefined {
  const { code } = context.sites.of(frame);
  if (code && mostlyKeepsFramePointers(code)) return undefined;
  const language = languageOf(context, frame);
  return language === "go" || language === "assembly"
    ? undefined
    : language === "rust"
      ? RUST_FRAME_FLAGS
      : C_FRAME_FLAGS;
}

/** For the user's own build to pick up. */
export function exportFlags(context: CauseContext, frame: FrameId, flags: string): string {
  const language = languageOf(context, frame);
  const variables = { rust: ["RUSTFLAGS"], "c++": ["CXXFLAGS"], c: ["CFLAGS"] }[language as string] ?? [
    "CFLAGS",
    "CXXFLAGS",
  ];
  return `export ${variables.map((variable) => `${variable}="$${variable} ${flags}"`).join(" ")}`;
}

export function frameBuildCure(context: CauseContext, { module, frame }: BlamedModule): Cure | undefined {
  const flags = frameFlagsFor(context, frame);
  if (!flags) return undefined;
  return { text: `Rebuild ${moduleName(module)} with frame pointers:`, command: exportFlags(context, frame, flags) };
}
