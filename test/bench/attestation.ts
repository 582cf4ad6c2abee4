import { statSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { BUNDLES } from "../../infra/build/bundles.ts";
import { createAmd } from "../support/evidence/amd.ts";
import { GOOD_BOOT, sha256 } from "../support/evidence/boot.ts";
import {
  createMachine,
  entriesFor,
  PRESETS,
  register,
  requestOf,
} from "../support/evidence/machines.ts";
import { catalogOf, freshNonce, oneOf } from "./catalogs.ts";
import { keys, startServer, WORKER } from "./hosts.ts";
import { cpuMicroseconds, interleave, median, printTable } from "./measure.ts";

const MACHINES = 20;
/** This makes an event log of 48 KB, which is the size of a cloud VM's. */
const BOOT = { ...GOOD_BOOT, 1: Array(600).fill(sha256("a setting")) };

export async function benchAttestation(host, { rounds }) {
  const amd = createAmd(4096);
  const settings = { BOOTSEAL_ATTESTATION: JSON.stringify(entriesFor(amd)) };
  const server = await startServer(host, "broker", { settings });
  try {
    await server.publish(catalogOf(10));
    await benchRequests(host, server, amd, rounds);
  } finally {
    await server.stop();
  }
  await benchStart(host, server.state, settings, rounds);
}

async function benchRequests(host, server, amd, rounds) {
  const cases = [];
  for (const preset of PRESETS) {
    const bodies = [];
    // Each machine has a chip or a TPM of its own.
    for (const machine of Array.from({ length: MACHINES }, () => createMachine(preset, amd))) {
      await register(server, machine, "u".repeat(1024));
      bodies.push(JSON.stringify((await requestOf(machine, keys.trust, { boot: BOOT })).body));
    }
    cases.push({
      server,
      next: () => ({ method: "POST", path: "/instance-data", body: oneOf(bodies) }),
    });
  }
  const results = await interleave(cases, rounds);
  const rows = results.map(({ cpu }, index) => [`\`${PRESETS[index]}\``, cpu / 1000]);
  printTable(`Attested requests on ${host}`, ["Preset", "CPU, ms"], rows);
}

async function benchStart(host, state, settings, rounds) {
  const cases = { "No issuer": {}, "All three presets": { settings } };
  if (host === "workerd") {
    const script = await workerWithoutX509();
    const saved = Math.round((statSync(WORKER).size - statSync(script).size) / 1000);
    cases[`No issuer, and ${saved} KB of X.509 left out of the bundle`] = { script };
  }
  const times = Object.values(cases).map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, options] of Object.values(cases).entries()) {
      await using server = await startServer(host, "broker", { state, ...options });
      const response = await server.request(`/image-data?os=debian&${freshNonce()}`);
      if (!response.ok) throw new Error(await response.text());
      times[index].push(cpuMicroseconds(server.pid) / 1000);
    }
  }
  const rows = Object.keys(cases).map((name, index) => [name, median(times[index])]);
  printTable(`Cold start on ${host}`, ["Broker", "CPU until a signed reply, ms"], rows);
}

/** The Worker is one file, so it must scan the X.509 library at each start, though it runs none of it. */
async function workerWithoutX509() {
  const outfile = join(WORKER, "../../bench/worker-without-x509.js");
  const setup = (it) =>
    it.onResolve({ filter: /\/verify\.ts$/ }, ({ kind }) =>
      kind === "dynamic-import" ? { external: true } : undefined,
    );
  await build({ ...BUNDLES["dist/cloudflare"], outfile, plugins: [{ name: "no-x509", setup }] });
  return outfile;
}
