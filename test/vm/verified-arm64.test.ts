import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { cacheEntry } from "../guests/support/cache.ts";
import { startBroker } from "../support/broker.ts";
import { marked } from "../support/catalog.ts";
import { installGuest } from "../support/guest-image.ts";
import { outputOf, RUNTIME } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";

const AGENTS = {
  native: ["/usr/bin/bootseal-guest"],
  node: ["/usr/lib/bootseal/node", "/usr/lib/bootseal/bootseal-guest.mjs"],
};

test(`an aarch64 root gets its own ${RUNTIME} agent, which verifies under qemu-user`, async () => {
  const folder = await scratchFolder("arm64");
  await outputOf(["cp", "--archive", `${await cacheEntry("arm64")}/.`, folder]);
  const inRoot = (path) => join(folder, "root", path);
  const broker = await startBroker();
  onTestFinished(() => broker.stop());
  await broker.publish({ ...marked("arm"), "10-mark/layer.yaml": "match: { arch: arm64 }" });

  const env = { npm_config_cache: join(folder, "npm"), npm_config_offline: "true" };
  const report = await installGuest(inRoot("/"), broker.url, broker.keys, ["--mode", "beside"], {
    env,
  });
  expect(report).toMatchObject({
    architecture: "aarch64",
    provisioner: "ignition",
    runtime: RUNTIME,
  });

  await writeFile(inRoot("os-release"), "ID=debian\n");
  await outputOf([
    ...["qemu-aarch64", "-L", inRoot("/"), ...AGENTS[RUNTIME].map(inRoot)],
    ...[
      "fetch",
      "--url",
      broker.url,
      "--trust",
      inRoot("/etc/bootseal/trust.json"),
      "--os-release",
      inRoot("os-release"),
    ],
    ...["--out", inRoot("seed"), "--state", inRoot("state")],
  ]);
  expect(await readFile(inRoot("seed/vendor-data"), "utf8")).toContain("final_message");
});
