import { readFile } from "node:fs/promises";
import { join } from "node:path";
import {
  BlobServiceClient,
  ContainerSASPermissions,
  StorageSharedKeyCredential,
} from "@azure/storage-blob";
import { unzipSync } from "fflate";
import { writeFiles } from "../files.ts";
import { CLI, outputOf, ROOT, start } from "../process.ts";
import { scratchFolder } from "../scratch.ts";

/** Azurite on loopback, with one empty container. */
export async function startAzurite() {
  const key = btoa(crypto.randomUUID());
  const flags = [
    "--disableTelemetry",
    "--inMemoryPersistence",
    "--skipApiVersionCheck",
    "--silent",
  ];
  const azurite = await start(
    [
      process.execPath,
      join(ROOT, "node_modules/.bin/azurite-blob"),
      ...flags,
      "--blobHost",
      "127.0.0.1",
      "--blobPort",
      "0",
    ],
    /successfully listens on (\S+)\n/,
    { env: { AZURITE_ACCOUNTS: `test:${key}` }, cwd: await scratchFolder("azurite") },
  );
  const service = new BlobServiceClient(
    `${azurite.match[1]}/test`,
    new StorageSharedKeyCredential("test", key),
  );
  const { containerClient } = await service.createContainer("bootseal");
  // With a signed URL, the broker never asks for a managed identity's token.
  const containerUrl = await containerClient.generateSasUrl({
    permissions: ContainerSASPermissions.parse("rcwdl"),
    expiresOn: new Date(Date.now() + 86_400_000),
  });
  return { ...azurite, containerUrl };
}

/** Builds the deployable zip with `cli`, and unpacks it away from every node_modules. */
export async function unpackAzureZip(cli = CLI) {
  const folder = await scratchFolder("azure");
  const zip = join(folder, "app.zip");
  await outputOf([...cli, "azure-zip", "--out", zip]);
  await writeFiles(folder, unzipSync(await readFile(zip)));
  return folder;
}

let unpacked: Promise<string> | undefined;

/** One instance of the function app, from the zip's own contents. */
export async function startInstance(env, app = undefined, node = process.execPath) {
  if (!app) unpacked ??= unpackAzureZip();
  const host = await start(
    [node, join(import.meta.dirname, "functions-host.ts"), app ?? (await unpacked)],
    /Listening on (\S+)\n/,
    { env },
  );
  return { ...host, url: host.match[1] };
}

/** Starts one instance of the function app, with an Azurite of its own as the store. */
export async function startAzure(settings, app = undefined, node = process.execPath) {
  const azurite = await startAzurite();
  const env = { BOOTSEAL_CONTAINER_URL: azurite.containerUrl, ...settings };
  const host = await startInstance(env, app, node);
  const stop = async () => void (await Promise.all([host.stop(), azurite.stop("SIGKILL")]));
  return { ...host, stop, [Symbol.asyncDispose]: stop };
}
