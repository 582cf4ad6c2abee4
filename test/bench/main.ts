// npm run bench -- [SECTION...] [--host node|workerd|azure] [--rounds N]
//                  [--peer-url URL... --peer-pid PID] [--worker FILE] [--guest-layers N]
import { cpus } from "node:os";
import { parseArgs } from "node:util";
import setUpScratch from "../support/scratch-setup.ts";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    host: { type: "string", multiple: true },
    rounds: { type: "string", default: "15" },
    instances: { type: "string", default: "100000" },
    selectors: { type: "string", default: "1000000" },
    "guest-layers": { type: "string", default: "4" },
    worker: { type: "string" },
    "peer-url": { type: "string", multiple: true },
    "peer-pid": { type: "string" },
  },
});
process.once("exit", setUpScratch());

/**
 * A peer's verified config may take several requests, such as the config and then its signature.
 */
function peerOf(urls, pid) {
  const paths = urls.map((url) => url.slice(new URL(url).origin.length));
  let sent = 0;
  return {
    server: { url: urls[0], pid },
    requestsEach: paths.length,
    next: () => paths[sent++ % paths.length],
  };
}
const options = {
  rounds: Number(values.rounds),
  instances: Number(values.instances),
  selectors: Number(values.selectors),
  worker: values.worker,
  guestLayers: Number(values["guest-layers"]),
  peer: values["peer-url"] && peerOf(values["peer-url"], values["peer-pid"]),
};

// Imported now, since they make their keys in the scratch folder.
const { benchCatalogSize, benchReplies } = await import("./image-routes.ts");
const { benchInstances } = await import("./instance-routes.ts");
const { benchAttestation } = await import("./attestation.ts");
const { benchFleet } = await import("./fleet.ts");
const { benchValues } = await import("./values.ts");
const { benchColdStart } = await import("./cold-start.ts");
const { benchMemory } = await import("./memory.ts");
const { benchPeakMemory } = await import("./peak-memory.ts");
const { benchPlans } = await import("./plans.ts");
const { benchWaits } = await import("./waits.ts");
const { benchCommands } = await import("./commands.ts");
const { benchAgent } = await import("./agent.ts");

const HOSTS = ["node", "workerd"];
const onEachHost =
  (bench, hosts = HOSTS) =>
  async () => {
    for (const host of values.host ?? hosts) await bench(host, options);
  };
const SECTIONS = {
  replies: onEachHost(benchReplies),
  "catalog-size": onEachHost(benchCatalogSize),
  values: onEachHost(benchValues),
  instances: onEachHost(benchInstances),
  attestation: onEachHost(benchAttestation),
  fleet: onEachHost(benchFleet),
  "cold-start": onEachHost(benchColdStart),
  // This measures no time, so the hosts need not take turns.
  memory: () => Promise.all((values.host ?? HOSTS).map((host) => benchMemory(host, options))),
  "peak-memory": () => benchPeakMemory(options),
  plans: benchPlans,
  waits: onEachHost(benchWaits, [...HOSTS, "azure"]),
  commands: () => benchCommands(options),
  agent: () => benchAgent(options),
};
const unknown = positionals.find((name) => !Object.hasOwn(SECTIONS, name));
if (unknown) throw new Error(`${unknown} is not one of ${Object.keys(SECTIONS).join(", ")}`);

console.log(`${cpus().length} cores of ${cpus()[0].model}, Node ${process.versions.node}`);
for (const name of positionals.length > 0 ? positionals : Object.keys(SECTIONS)) {
  const started = performance.now();
  await SECTIONS[name]();
  console.log(`\nThe section ${name} took ${((performance.now() - started) / 1000).toFixed(0)} s.`);
}
