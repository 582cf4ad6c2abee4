// workerd-host.ts STATE SETTINGS: what `wrangler dev` runs, without its reloading proxy in front.
import { convertV4MiniflareOptions, Miniflare } from "miniflare";
import { unstable_getMiniflareWorkerOptions } from "wrangler";

const [state, settings] = process.argv.slice(2);
const { workerOptions, main } = unstable_getMiniflareWorkerOptions("wrangler.toml");
const { compatibilityDate, compatibilityFlags, r2Buckets, analyticsEngineDatasets, bindings } = workerOptions;
const miniflare = new Miniflare(
  convertV4MiniflareOptions({
    compatibilityDate,
    compatibilityFlags,
    r2Buckets,
    analyticsEngineDatasets,
    bindings: { ...bindings, ...JSON.parse(settings) },
    modules: [{ type: "ESModule", path: main }],
    resourcePersistencePath: state,
    host: "127.0.0.1",
    port: 0,
    cf: false,
    telemetry: { enabled: false },
  }),
);
console.log(`Listening on ${await miniflare.ready}`);
