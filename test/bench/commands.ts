import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { build } from "esbuild";
import { BUNDLES } from "../../infra/build/bundles.ts";
import { folderOf } from "../support/catalog.ts";
import { efiProgram, UKI_SECTIONS } from "../support/evidence/efi.ts";
import { createTpm } from "../support/evidence/tpm.ts";
import { addSystem, CLOUD_INIT } from "../support/guest-image.ts";
import { AGENTS, CLI, outputOf, start } from "../support/process.ts";
import { provider } from "../support/provider.ts";
import { READY, sendReport } from "../support/reports.ts";
import { ed25519Key } from "../support/ssh-keys.ts";
import { catalogOf } from "./catalogs.ts";
import { BUILT, brokerWith, keys, startServer } from "./hosts.ts";
import { median, printTable } from "./measure.ts";
import { recordOf, reportTokenOf, withCopies } from "./populate.ts";

// This helper uses source that imports scripts as text, which Node alone cannot load.
const entryPoints = [join(import.meta.dirname, "../support/syncing-guest.ts")];
await build({ ...BUNDLES["dist/node"], entryPoints, splitting: false, outdir: BUILT });
const { createSyncingGuest } = await import(join(BUILT, "syncing-guest.js"));

const MiB = 1024 * 1024;
// A command is not repeated once its rounds have taken this long, since a slow one varies little.
const ENOUGH_MS = 5000;
const TRUST = `--trust ${keys.paths.trust}`;

// Each command is a line, or a function of its input. In a list, only the last is timed.
const cli = (line) => (input) => outputOf([...CLI, ...line.split(" ")], input);
const remove = (name) => (input) => rm(join(input.cwd, name), { recursive: true, force: true });

const CATALOG_COMMANDS = {
  check: "check catalog --no-validators",
  render: "render --os debian",
  explain: "explain --os debian",
  diff: "diff catalog",
  report: "report catalog --out report.html",
  doctor: `doctor ${TRUST}`,
  publish: "publish catalog",
  history: "history",
  serve: async (input) => {
    const command = [...CLI, ..."serve --port 0 --catalog catalog".split(" ")];
    await (await start(command, /Listening on/, { cwd: input.cwd })).stop("SIGKILL");
  },
};

const FLEET_COMMANDS = {
  "instance put": "instance put other --replace --delivery token --os debian --user-data user-data",
  "instance update": "instance update other --hostname other",
  "instance rebuild": "instance rebuild other",
  "instance token": "instance token other",
  "instance get": "instance get vm",
  "instance wait": "instance wait vm",
  "instance known-hosts": "instance known-hosts vm",
  "instance list": "instance list",
  "instance list --state ready": "instance list --state ready",
  "instance delete": [({ register }) => register("spare"), "instance delete spare"],
  "seed-disk": [remove("disk"), "seed-disk vm --out disk"],
  status: "status",
  promote: [({ api }) => api("DELETE", "/v1/channels/new"), "promote --from stable --channel new"],
  rollback: [
    async ({ publish }) => [
      await publish(catalogOf(10), "new"),
      await publish(catalogOf(10), "new"),
    ],
    "rollback --channel new",
  ],
  "channel delete": [({ publish }) => publish(catalogOf(10), "new"), "channel delete new"],
  prune: "prune --keep 0",
  export: "export backup --replace",
  async import({ cwd }) {
    await using empty = await startServer("node", "broker");
    await cli("import backup")(inputFor(empty, cwd));
  },
};

const NEW_KEYS = [remove("keys"), "keys init --issuer https://boot.example.com"];
const LOCAL_COMMANDS = {
  "Node, doing nothing": () => outputOf([process.execPath, "-e", ""]),
  verify: `verify reply.jws ${TRUST} --os debian`,
  init: [remove("new"), "init new"],
  "keys init": NEW_KEYS,
  "keys rotate": "keys rotate",
  "keys revoke": ["keys rotate", "keys revoke"],
  "keys renew": "keys renew",
  "keys token": "keys token ci --scopes read",
  "keys replace-root": [...NEW_KEYS, "keys replace-root"],
  "azure-zip": "azure-zip",
  "install-guest": `install-guest --root root --url http://127.0.0.1 ${TRUST} --mode beside`,
  "tpm-id": "tpm-id ek.pem",
  "measure, of 1 MiB": "measure small.efi",
  "measure, of 100 MiB": "measure large.efi",
};

const agent = (line) => async (guest) => {
  const { code, stderr } = await guest.inside([...guest.agent, ...line.split(" ")]);
  if (code !== 0) throw new Error(`${line} exited with ${code}: ${stderr}`);
};
const AGENT_COMMANDS = {
  "sync, with no change": agent("sync"),
  "sync, with new keys": [(guest) => guest.update({ sshKeys: guest.newKeys() }), agent("sync")],
  report: [prepareReport, agent("report --file /etc/report.json")],
};

async function prepareReport({ broker, settings, write }) {
  await broker.api("POST", "/v1/instances/reporter/replace", recordOf("token"));
  const reporter = { token: await reportTokenOf(broker, "reporter"), uuid: "", settings };
  await write({
    "etc/report.json": JSON.stringify(READY),
    "var/lib/bootseal/reporter.json": JSON.stringify(reporter),
  });
}

const inputFor = (broker, cwd) => ({
  ...broker,
  cwd,
  env: { BOOTSEAL_URL: broker.url, BOOTSEAL_TOKEN: keys.tokens.admin },
  timeoutMs: 600_000,
});

async function catalogInput(files, change) {
  const inFolder = Object.entries(files).map(([path, text]) => [`catalog/${path}`, text]);
  // The broker serves the catalog with one change, which is what `diff` then finds.
  const broker = await brokerWith("node", { ...files, ...change });
  return inputFor(broker, await folderOf(Object.fromEntries(inFolder)));
}

const layersInput = (layers) => () => {
  const image = (_, index) => `- { name: i${index}, os: debian, release: ${100 + index} }\n`;
  const images = Array.from({ length: 40 }, image).join("");
  const files = { ...catalogOf(layers, { padding: 1024 }), "images.yaml": images };
  return catalogInput(files, { "00-base/time.yaml": "#cloud-config\n" });
};

function rowsInput() {
  const { files } = provider(1000);
  return catalogInput(files, { "values.yaml": files["values.yaml"].replace("time.site-0", "old") });
}

const fleetInput = (size, userDataBytes) => async () => {
  const broker = await brokerWith("node", catalogOf(10));
  await broker.register("copy", recordOf("seed-url"));
  const record = { ...recordOf("seed-url", userDataBytes), reusableSeed: true };
  await sendReport(broker, (await broker.register("vm", record)).token);
  const cwd = await folderOf({ "user-data": randomBytes(userDataBytes) });
  return inputFor(await withCopies("node", broker, { copy: size - 2 }), cwd);
};

async function localInput() {
  const uki = (bytes) => efiProgram({ ...UKI_SECTIONS, ".initrd": randomBytes(bytes) });
  await using broker = await brokerWith("node", catalogOf(10));
  const cwd = await folderOf({
    "reply.jws": await broker.text("/image-data?os=debian"),
    "small.efi": uki(MiB),
    "large.efi": uki(100 * MiB),
    "ek.pem": createTpm().publicKey.export({ format: "pem", type: "spki" }),
    ...Object.fromEntries(Object.entries(CLOUD_INIT).map(([path, text]) => [`root${path}`, text])),
  });
  await addSystem(join(cwd, "root"));
  return { cwd, [Symbol.dispose]() {} };
}

const guestInput = (runtime, keyCount) => async () => {
  const broker = { ...(await brokerWith("node", catalogOf(10))), keys };
  const newKeys = () => Array.from({ length: keyCount }, () => ed25519Key());
  const record = { admin: { name: "ops" }, sshKeys: newKeys() };
  const guest = await createSyncingGuest({ broker, url: broker.url }, "vm", record);
  return { ...guest, broker, newKeys, agent: AGENTS[runtime], [Symbol.asyncDispose]: broker.stop };
};

/** The median wall time of a command, in ms. */
async function timeCommand(command, input, rounds) {
  const steps = [command].flat().map((it) => (typeof it === "string" ? cli(it) : it));
  const times = [];
  for (
    const end = performance.now() + ENOUGH_MS;
    times.length < rounds && performance.now() < end;
  ) {
    for (const step of steps.slice(0, -1)) await step(input);
    const started = performance.now();
    await steps.at(-1)(input);
    times.push(performance.now() - started);
  }
  return median(times);
}

async function benchTable(title, commands, inputs, rounds) {
  const rows = Object.keys(commands).map((name) => [name.replace(/^[^,]+/, "`$&`")]);
  for (const makeInput of Object.values(inputs)) {
    await using input = await makeInput();
    for (const [index, command] of Object.values(commands).entries())
      rows[index].push(await timeCommand(command, input, Math.ceil(rounds / 3)));
  }
  printTable(`${title}, wall ms`, ["Command", ...Object.keys(inputs)], rows);
}

export async function benchCommands({ rounds }) {
  if (!existsSync(AGENTS.native[0])) throw new Error("run npm run build:agent first");
  const catalogs = {
    "10 layers": layersInput(10),
    "1,000 layers": layersInput(1000),
    "10,000 layers": layersInput(10_000),
    "5 layers of 1,000 rows": rowsInput,
  };
  const fleets = {
    "100 instances": fleetInput(100, 4096),
    "10,000 instances": fleetInput(10_000, 4096),
    "1 MiB of user-data": fleetInput(100, MiB),
  };
  const guests = {
    "Native, 1 key": guestInput("native", 1),
    "Native, 50 keys": guestInput("native", 50),
    "Node, 1 key": guestInput("node", 1),
    "Node, 50 keys": guestInput("node", 50),
  };
  await benchTable("Local commands", LOCAL_COMMANDS, { Time: localInput }, rounds);
  await benchTable("The agent's commands", AGENT_COMMANDS, guests, rounds);
  await benchTable("Fleet commands", FLEET_COMMANDS, fleets, rounds);
  await benchTable("Catalog commands", CATALOG_COMMANDS, catalogs, rounds);
}
