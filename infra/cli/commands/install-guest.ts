import type { Command } from "commander";

export function addInstallGuest(_program: Command): void {}
