import type { Command } from "commander";

export function registerArchive(_program: Command): void {}
