import { join } from "node:path";
import { BlobServiceClient, ContainerSASPermissions, StorageSharedKeyCredential } from "@azure/storage-blob";
import { freePort, ROOT, start } from "../process.ts";
import { scratchFolder } from "../scratch.ts";

/** Azurite on loopback, with one empty container. */
export async function startAzurite() {
  const [port, key] = [await freePort(), Buffer.from(crypto.randomUUID()).toString("base64")];
  const flags = ["--disableTelemetry", "--inMemoryPersistence", "--skipApiVersionCheck", "--silent"];
  const azurite = await start(
    [
      process.execPath,
      join(ROOT, "node_modules/.bin/azurite-blob"),
      ...flags,
      "--blobHost",
      "127.0.0.1",
      "--blobPort",
      `${port}`,
    ],
    /successfully listens/,
    { env: { AZURITE_ACCOUNTS: `test:${key}` }, cwd: await scratchFolder("azurite") },
  );
  const service = new BlobServiceClient(
    `http://127.0.0.1:${port}/test`,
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

export async function startAzure(settings, bundle = join(ROOT, "dist/azure/function.js")) {
  const azurite = await startAzurite();
  const env = { BOOTSEAL_CONTAINER_URL: azurite.containerUrl, ...settings };
  const host = await start(
    [process.execPath, join(import.meta.dirname, "functions-host.ts"), bundle],
    /Listening on (\S+)\n/,
    { env },
  );
  const stop = async () => void (await Promise.all([host.stop(), azurite.stop("SIGKILL")]));
  return { ...host, url: host.match[1], stop, [Symbol.asyncDispose]: stop };
}
