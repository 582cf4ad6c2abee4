import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import type { Command } from "commander";
import type { Environment } from "../../../functions/broker/settings.ts";
import { startServer } from "../../../functions/hosts/node/server.ts";
import { openSqliteStore } from "../../../functions/hosts/node/sqlite-store.ts";
import { type Catalog, distinctLayers } from "../../../shared/catalog/catalog.ts";
import { failed, messageOf } from "../../../shared/errors.ts";
import { DEFAULT_CHANNEL } from "../../../shared/selector/selector.ts";
import { moveChannel, wasRolledBack } from "../../../shared/store/channels.ts";
import type { ObjectStore } from "../../../shared/store/object-store.ts";
import { saveRevision } from "../../../shared/store/revisions.ts";
import { writeAtomically } from "../../files.ts";
import { loadForGuests } from "../catalog-folder.ts";
import {
  hideKeyFolder,
  initKeys,
  type KeyFolder,
  keyFolder,
  readSecrets,
} from "../keys/key-folder.ts";
import { wholeNumber } from "../options.ts";
import { counted, say, shortRevision } from "../output.ts";
import { shellWord } from "../shell-word.ts";
import { changesOf, fingerprint } from "../watch-folder.ts";

interface ServeOptions {
  catalog?: string;
  state: string;
  host: string;
  port: number;
}

export function addTo(program: Command): void {
  program
    .command("serve")
    .description("run a broker on this machine, with its own keys and database")
    .option("--catalog <dir>", "publish this folder at start, and whenever it changes")
    .option("--state <dir>", "where keys and data are kept", ".bootseal")
    .option("--host <address>", "the address to listen on", "127.0.0.1")
    .option("--port <n>", "0 takes any free port", wholeNumber(0, 65535), 8080)
    .action(serve);
}

async function serve({ catalog: folder, state, host, port }: ServeOptions): Promise<void> {
  const seen = folder ? fingerprint(folder) : "";
  const first = folder ? (await loadForGuests(folder)).catalog : undefined;
  const paths = keyFolder(state);
  const hasOwnKeys = process.env.BOOTSEAL_KEYS === undefined;
  const environment = await prepareState(state, paths, hasOwnKeys);
  const store = openSqliteStore(join(state, "bootseal.db"));
  // The catalog is published only once the port is bound, so that a second `serve` on the same port
  // cannot change what the first one serves. Reads from the store wait until it is published.
  const published = Promise.withResolvers<void>();
  const get: ObjectStore["get"] = (key) => published.promise.then(() => store.get(key));
  const server = await startServer({ environment, store: { ...store, get }, host, port });
  if (first) await publish(store, first).catch(sayNotPublished);
  published.resolve();
  say(`Listening on ${server.url}`);
  // With keys from the environment, the state folder has no trust.json or token to point at.
  if (hasOwnKeys) sayHowToTry(server.url, paths);
  if (!folder) return;

  for await (const _ of changesOf(folder, seen)) {
    try {
      await publish(store, (await loadForGuests(folder)).catalog);
      server.expire(DEFAULT_CHANNEL);
    } catch (error) {
      sayNotPublished(error);
    }
  }
}

/** Settings in the environment outrank those of the state folder. */
async function prepareState(
  state: string,
  paths: KeyFolder,
  hasOwnKeys: boolean,
): Promise<Environment> {
  if (await mkdir(state, { recursive: true, mode: 0o700 }))
    await writeAtomically(join(state, ".gitignore"), "*\n");
  hideKeyFolder(paths);
  if (hasOwnKeys && !existsSync(paths.secrets)) await initKeys(paths, "urn:bootseal:local");
  return {
    BOOTSEAL_SEED_NETWORKS: "127.0.0.0/8,::1",
    ...(hasOwnKeys && (await readSecrets(paths))),
    ...process.env,
  };
}

async function publish(store: ObjectStore, catalog: Catalog): Promise<void> {
  const { revision } = await saveRevision(store, catalog, Date.now());
  await moveChannel(store, DEFAULT_CHANNEL, undefined, async (current) => {
    if (current && catalog.layers.length === 0)
      throw failed("this would leave every image with nothing");
    // A restart or a saved file is enough to cause this publish, so it must not undo a rollback.
    if (current && wasRolledBack(current, revision)) {
      throw failed(
        `revision ${shortRevision(revision)} was rolled back; change the catalog, or run bootseal publish`,
      );
    }
    return { revision, action: "publish", by: "serve", at: new Date().toISOString() };
  });
  say(
    `Published ${counted(distinctLayers(catalog.layers).length, "layer")} as revision ${shortRevision(revision)}.`,
  );
}

function sayNotPublished(error: unknown): void {
  say(`Not published: ${messageOf(error)}. The last good revision still serves.`);
}

function sayHowToTry(url: string, paths: KeyFolder): void {
  // Under npm, the command is not on the PATH of the shell that this is pasted into.
  const script = "npm run -s bootseal --";
  const command =
    { start: script, bootseal: script, npx: "npx bootseal" }[
      process.env.npm_lifecycle_event ?? ""
    ] ?? "bootseal";
  say(
    "",
    "Fetch a signed reply, and verify it:",
    `  curl -sS '${url}/image-data?os=ubuntu&release=24.04' -o reply.jws`,
    `  ${command} verify reply.jws --trust ${shellWord(paths.trust)} --os ubuntu --release 24.04 --readable`,
    "",
    "Use the management API:",
    `  export BOOTSEAL_URL=${url} BOOTSEAL_TOKEN=$(cat ${shellWord(paths.adminToken)})`,
    "",
  );
}
