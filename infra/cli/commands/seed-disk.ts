import type { Command } from "commander";

export function addSeedDisk(_program: Command): void {}
