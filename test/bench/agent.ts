import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { folderOf } from "../support/catalog.ts";
import { addSystem, CLOUD_INIT, installGuest } from "../support/guest-image.ts";
import { runMeasured } from "../support/peak-memory.ts";
import { AGENTS, outputOf } from "../support/process.ts";
import { catalogOf } from "./catalogs.ts";
import { brokerWith, keys } from "./hosts.ts";
import { printTable, timeEach } from "./measure.ts";

const MiB = 1024 * 1024;
const TRUST = ["--trust", keys.paths.trust];

/** A broker with 4 KB of platform data and one instance, and a folder with what a guest needs. */
async function setUp(userDataBytes) {
  const broker = await brokerWith("node", catalogOf(10, { bytes: 4096 }));
  const userData = randomBytes(userDataBytes);
  const record = { delivery: "token", userData: userData.toString("base64") };
  const { token } = await broker.register("vm", record);
  const cwd = await folderOf({ token, "os-release": "ID=debian\n" });
  return { broker, options: { cwd } };
}

const timeCommands = (commands, options, rounds, cleanUp?) =>
  timeEach(
    commands.map((command) => () => outputOf(command, options).then(() => cleanUp)),
    rounds,
  );

export async function benchAgent({ rounds }) {
  if (!existsSync(AGENTS.native[0])) throw new Error("run npm run build:agent first");
  await benchSize();
  await benchFetches(rounds);
}

async function benchSize() {
  const sizes = [];
  for (const runtime of ["native", "node"]) {
    const root = await folderOf(CLOUD_INIT);
    await addSystem(root);
    const args = ["--mode", "beside", "--runtime", runtime];
    sizes.push((await installGuest(root, "http://127.0.0.1", keys, args)).bytes / MiB);
  }
  printTable("Added to an image", ["Native, MiB", "Node, MiB", "Target"], [[...sizes, "5"]]);
}

async function benchFetches(rounds) {
  const rows = [];
  for (const [name, bytes, args, target] of [
    ["An image's data", 4096, [], "5 times, in 10 MiB"],
    [
      "An instance's, with 4 KB of user-data",
      4096,
      ["--token-file", "token"],
      "5 times, in 10 MiB",
    ],
    ["An instance's, with 1 MiB of user-data", MiB, ["--token-file", "token"], "No slower"],
  ]) {
    const { broker, options } = await setUp(bytes);
    await using _ = broker;
    const places = ["--out", "out", "--os-release", "os-release", "--state", "state"];
    const call = ["fetch", "--url", broker.url, ...TRUST, ...places, ...args];
    const commands = [AGENTS.native, AGENTS.node].map((agent) => [...agent, ...call]);
    const forget = () => outputOf(["rm", "-rf", "out", "state"], options);
    // A fetch writes and flushes its files only if they are not already there.
    for (const [when, cleanUp] of [
      ["first", forget],
      ["again", undefined],
    ]) {
      const [native, node] = await timeCommands(commands, options, rounds, cleanUp);
      const peaks = [];
      for (const command of commands) {
        peaks.push((await runMeasured(command, options)).peak / MiB);
        await cleanUp?.();
      }
      rows.push([name, when, native, node, node / native, ...peaks, target]);
    }
  }
  printTable(
    "A verified fetch",
    [
      "Reply",
      "Fetch",
      "Native, ms",
      "Node, ms",
      "Times faster",
      "Native, MiB",
      "Node, MiB",
      "Target",
    ],
    rows,
  );
}
