import type { Command } from "commander";

export function registerWhy(_program: Command): void {}
