import { join } from "node:path";
import { convertV4MiniflareOptions, Miniflare } from "miniflare";
import { OFFLINE_WRANGLER } from "./cloudflare.ts";

Object.assign(process.env, OFFLINE_WRANGLER, { WRANGLER_LOG: "error" });
const { unstable_getMiniflareWorkerOptions } = await import("wrangler");
const { workerOptions, main } = unstable_getMiniflareWorkerOptions("wrangler.toml");

/**
 * What `wrangler dev` runs for this folder's wrangler.toml, without its reloading proxy in front.
 */
export function createMiniflare(
  state,
  settings,
  { unsafeEnableSharedStorage = false, ...overrides } = {},
) {
  const { compatibilityDate, compatibilityFlags, r2Buckets, analyticsEngineDatasets, bindings } =
    workerOptions;
  return new Miniflare({
    ...convertV4MiniflareOptions({
      compatibilityDate,
      compatibilityFlags,
      r2Buckets,
      analyticsEngineDatasets,
      bindings: { ...bindings, ...settings },
      modules: [{ type: "ESModule", path: main }],
      resourcePersistencePath: state,
      host: "127.0.0.1",
      port: 0,
      cf: false,
      telemetry: { enabled: false },
      ...overrides,
    }),
    unsafeEnableSharedStorage,
  });
}

/**
 * The overrides with which several workerd processes have one bucket. The first to start holds it.
 */
export const sharingBucket = (state, name) => ({
  unsafeEnableSharedStorage: true,
  unsafeDevRegistryPath: join(state, "registry"),
  isolatedResourcePersistencePath: join(state, name),
});
