// npm run bench:boot: what Bootseal costs a registered guest, its report included, against the same
// work in plain cloud-config. Both guests fetch their seed from a URL.
import { createJail, RELEASES, withAccounts } from "../guests/support/cloud-init.ts";
import { ON_A_DISK, statusOf } from "../guests/support/reporting.ts";
import { cloudConfig } from "../support/catalog.ts";
import { layer } from "../support/layer.ts";
import setUpScratch from "../support/scratch-setup.ts";
import { serve } from "../support/server.ts";
import { ed25519Key } from "../support/ssh-keys.ts";
import { median, printTable } from "./measure.ts";

const ROUNDS = Number(process.argv[2] ?? 15);
const STAGES =
  "cloud-init init --local; cloud-init init; cloud-init modules -m config; cloud-init modules -m final";
// The shell is process 1, so the reporter becomes its child, and is counted once it has ended.
const UNTIL_ALONE = "while set -- /proc/[0-9]*; [ $# -gt 1 ]; do sleep 0.1; done";
const USER_DATA = cloudConfig("timezone: UTC");

const steps = (count) => {
  const files = Array.from({ length: count }, (_, index) => ({
    path: `/etc/platform/${index}`,
    content: `${crypto.randomUUID()}\n`.repeat(20),
    defer: index % 2 === 1,
  }));
  return `bootcmd: ["true"]\nruncmd: ["true"]\npackages: [curl]\nwrite_files: ${JSON.stringify(files)}`;
};
const ADMIN = 'user: { name: ops, sudo: "ALL=(ALL) NOPASSWD:ALL" }\nssh_pwauth: false';
const CASES = {
  "Every kind of step": { config: steps(2) },
  "The same, with 100 files": { config: steps(100) },
  "Every kind of step, and an admin": { config: steps(2), admin: { name: "ops" } },
};

/** The user and system time of all four stages and of all that they start, in ms. */
async function cpuOf(release, cloudCfg, seedUrl) {
  const jail = await createJail({ release, cloudCfg, seedUrl, files: ON_A_DISK });
  const { stdout } = await jail.run(["bash", "-c", `{ ${STAGES}; ${UNTIL_ALONE}; } >&2; times`]);
  if (!(await jail.exists("/etc/platform/1"))) throw new Error("The platform's steps did not run");
  const [user, system] = stdout
    .trim()
    .split("\n")[1]
    .match(/[\d.]+(?=s)/g)
    .map(Number);
  return 1000 * (user + system);
}

process.once("exit", setUpScratch());
const { startBroker } = await import("../support/broker.ts");
await using broker = await startBroker();
const rows = [];
for (const [name, { config, admin }] of Object.entries(CASES)) {
  await broker.publish(layer("10", "", config));
  const register = () =>
    broker.register(crypto.randomUUID(), {
      admin,
      sshKeys: admin && [ed25519Key()],
      userData: btoa(USER_DATA),
    });
  const plain = {
    "/meta-data": await broker.text(`${(await register()).seedUrl}meta-data`),
    "/user-data": USER_DATA,
    "/vendor-data": cloudConfig(`${config}\n${admin ? ADMIN : ""}`),
  };
  await using server = await serve(({ url }, response) => response.end(plain[url]));
  for (const release of RELEASES) {
    const rounds = [];
    for (let round = 0; round < ROUNDS; round++) {
      const { id, seedUrl } = await register();
      const times = [];
      for (const url of [`${server.url}/`, seedUrl])
        times.push(await cpuOf(release, admin && withAccounts(), url));
      const { state } = await statusOf(broker, id);
      if (state !== "ready") throw new Error(`The guest's report left it ${state}`);
      rounds.push(times);
    }
    const medians = [([a]) => a, ([, b]) => b, ([a, b]) => b / a].map((pick) =>
      median(rounds.map(pick)),
    );
    rows.push([name, release, ...medians]);
  }
}
printTable(
  "A first boot's CPU",
  ["Vendor-data", "Debian", "Plain, ms", "Bootseal, ms", "Ratio"],
  rows,
);
