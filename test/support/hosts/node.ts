import { join } from "node:path";
import { ROOT, start } from "../process.ts";
import { scratchFolder } from "../scratch.ts";

export async function startNode(settings) {
  const env = {
    BOOTSEAL_DATABASE: join(await scratchFolder("node"), "bootseal.db"),
    BOOTSEAL_PORT: "0",
    // The host does not start behind a proxy without this.
    ...(settings.BOOTSEAL_TRUSTED_PROXIES && { BOOTSEAL_PUBLIC_URL: "https://boot.example.com" }),
    ...settings,
  };
  const server = await start(
    [process.execPath, join(ROOT, "dist/node/server.js")],
    /Listening on (\S+)\n/,
    { env },
  );
  return { ...server, url: server.match[1], database: env.BOOTSEAL_DATABASE };
}
