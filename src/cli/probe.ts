import type { Command } from "commander";

export function registerProbe(_program: Command): void {}
