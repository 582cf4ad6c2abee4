import { Command, CommanderError } from "commander";
import { description, version } from "../../package.json";
import { BootsealError, failed, messageOf } from "../../shared/errors.ts";
import { exitWith } from "../exit.ts";
import { refuseEmptyPlaces } from "./options.ts";
import { inert } from "./output.ts";

// Each run loads only the command that it calls, which halves the time of a short run.
const COMMANDS: Record<string, () => Promise<{ addTo(program: Command): void }>> = {
  init: () => import("./commands/init.ts"),
  serve: () => import("./commands/serve.ts"),
  check: () => import("./commands/check.ts"),
  render: () => import("./commands/render.ts"),
  explain: () => import("./commands/explain.ts"),
  verify: () => import("./commands/verify.ts"),
  diff: () => import("./commands/diff.ts"),
  report: () => import("./commands/report.ts"),
  publish: () => import("./commands/publish.ts"),
  "promote rollback history channel": () => import("./commands/channels.ts"),
  status: () => import("./commands/status.ts"),
  prune: () => import("./commands/prune.ts"),
  keys: () => import("./commands/keys.ts"),
  instance: () => import("./commands/instance.ts"),
  "seed-disk": () => import("./commands/seed-disk.ts"),
  "install-guest": () => import("./commands/install-guest.ts"),
  measure: () => import("./commands/measure.ts"),
  "tpm-id": () => import("./commands/tpm-id.ts"),
  "azure-zip": () => import("./commands/azure-zip.ts"),
  doctor: () => import("./commands/doctor.ts"),
  "export import": () => import("./commands/backup.ts"),
};

export async function run(): Promise<void> {
  // A reader such as head may close the pipe early, which is not a failure.
  process.stdout.on("error", (error: NodeJS.ErrnoException) =>
    process.exit(error.code === "EPIPE" ? undefined : 1),
  );
  const program = new Command("bootseal").description(description).version(version).exitOverride();
  program.hook("preAction", (_, command) => refuseEmptyPlaces(command));
  const called = Object.entries(COMMANDS).find(([names]) =>
    names.split(" ").includes(process.argv[2] ?? ""),
  );
  for (const load of called ? [called[1]] : Object.values(COMMANDS)) (await load()).addTo(program);
  try {
    await program.parseAsync();
  } catch (error) {
    // Commander has printed its own message.
    if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
    else exitWith("bootseal", withInertText(error));
  }
}

/** An error may quote a guest's report or a tenant's manifest, in its message or in its faults. */
function withInertText(error: unknown): BootsealError {
  const { code, message, faults } =
    error instanceof BootsealError ? error : failed(messageOf(error));
  return new BootsealError(code, inert(message), {
    faults: faults.map((it) => ({ field: inert(it.field), message: inert(it.message) })),
  });
}
