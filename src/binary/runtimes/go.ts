/** Go is compiled ahead of time, and is known by the sections of its binaries. */
import type { Recipe, Runtime } from "./runtime.ts";

const RECIPE: Recipe = {
  mode: "dwarf",
  modeReason: "Go's leaf functions make no frame, so a frame-pointer walk skips their callers",
  environment: [],
  perfOptions: [],
};

export const GO: Runtime = {
  id: "go",
  name: "Go",
  recipe: () => RECIPE,
  isMachinery: (_, name) => /^(runtime\.[^A-Z]|internal\/runtime\/|runtime\/internal\/)/.test(name),
};
