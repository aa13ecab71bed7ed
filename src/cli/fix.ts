import type { Command } from "commander";

export function registerFix(_program: Command): void {}
