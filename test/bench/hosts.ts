import { readFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { createClient } from "../support/client.ts";
import { createMiniflare } from "../support/hosts/miniflare.ts";
import { makeKeys } from "../support/keys.ts";
import { ROOT, start } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";

export const keys = await makeKeys();
export const SETTINGS = { ...keys.secrets, BOOTSEAL_SEED_NETWORKS: "127.0.0.0/8" };
export const WORKER = join(ROOT, "dist/cloudflare/worker.js");
export const BUILT = join(ROOT, "dist/bench");

await build({
  entryPoints: ["baseline-node.ts", "baseline-worker.ts", "copy-worker.ts"].map((name) =>
    join(import.meta.dirname, name),
  ),
  outdir: BUILT,
  bundle: true,
  minify: true,
  format: "esm",
  platform: "neutral",
  external: ["node:*"],
});

async function startNode(script, state, flags = [], settings = {}) {
  const env = {
    ...SETTINGS,
    ...settings,
    BOOTSEAL_DATABASE: join(state, "bootseal.db"),
    BOOTSEAL_PORT: "0",
  };
  const command = ["sh", "-c", 'exec "$@" >/dev/null', "-", process.execPath, ...flags, script];
  const { match, pid, stop, output } = await start(command, /Listening on (\S+)\n/, { env });
  return {
    url: match[1],
    pid,
    stop: () => stop("SIGKILL"),
    inspector: () => /ws:\S+/.exec(output())[0],
  };
}

export async function startWorkerd(script, state, overrides = {}, settings = {}) {
  const children = () =>
    readFileSync(`/proc/self/task/${process.pid}/children`, "utf8").trim().split(" ");
  const before = children();
  // The direct socket skips Miniflare's own entry Worker, whose cost would flatter every ratio.
  const miniflare = createMiniflare(
    state,
    { ...SETTINGS, ...settings },
    {
      modules: [{ type: "ESModule", path: script }],
      unsafeDirectSockets: [{ host: "127.0.0.1", port: 0 }],
      handleStructuredLogs: () => {},
      ...overrides,
    },
  );
  return {
    url: (await miniflare.unsafeGetDirectURL()).origin,
    pid: children().find((pid) => !before.includes(pid)),
    stop: () => miniflare.dispose(),
    async inspector() {
      const targets = await (
        await fetch(`http://${(await miniflare.getInspectorURL()).host}/json`)
      ).json();
      return targets[0].webSocketDebuggerUrl;
    },
  };
}

const SERVERS = {
  node: {
    broker: (state, { inspect, settings }) =>
      startNode(
        join(ROOT, "dist/node/server.js"),
        state,
        inspect ? ["--inspect=127.0.0.1:0"] : [],
        settings,
      ),
    baseline: (state) => startNode(join(BUILT, "baseline-node.js"), state),
  },
  workerd: {
    broker: (state, { inspect, script = WORKER, settings }) =>
      startWorkerd(script, state, inspect ? { inspectorPort: 0 } : {}, settings),
    baseline: (state) => startWorkerd(join(BUILT, "baseline-worker.js"), state),
  },
};

export async function startServer(
  host,
  kind,
  { state = undefined, inspect = false, script = undefined, settings = {} } = {},
) {
  state ??= await scratchFolder("bench");
  const server = await SERVERS[host][kind](state, { inspect, script, settings });
  // Cloudflare's edge would set this header. On Node it would be a sign of an untrusted proxy.
  const edgeHeaders = host === "workerd" ? "cf-connecting-ip: 127.0.0.1\r\n" : "";
  return {
    ...server,
    ...createClient(server.url, keys),
    state,
    edgeHeaders,
    [Symbol.asyncDispose]: server.stop,
  };
}

export async function brokerWith(host, files) {
  const broker = await startServer(host, "broker");
  await broker.publish(files);
  return broker;
}
