import { cp, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { addSystem, installGuest } from "../../support/guest-image.ts";
import { down, silent } from "../../support/guest-proxy.ts";
import { cacheEntry } from "./cache.ts";
import { createJail, type Jail, type JailOptions } from "./cloud-init.ts";

const SOURCES = "usr/lib/python3/dist-packages/cloudinit/sources";
const SETTINGS = "/etc/bootseal/guest.json";

/**
 * A jail in which install-guest has been run. A boot gives up after a second if the proxy is down or
 * silent. Any other boot has the installed deadlines, so that a slow machine does not fail it.
 */
export async function createVerifyingJail(
  options: JailOptions,
  proxy,
  installArgs: string[],
): Promise<Jail> {
  const jail = await createJail(options);
  // The jail's /usr is whole only while it runs, and install-guest needs to see these parts of it.
  const sources = join(await cacheEntry(`cloud-init-${options.release}`), SOURCES);
  await cp(sources, join(jail.root, SOURCES), { recursive: true, preserveTimestamps: true });
  await addSystem(jail.root);
  await installGuest(jail.root, proxy.url, proxy.broker.keys, installArgs);
  return {
    ...jail,
    async boot(bootOptions) {
      if (![down, silent].includes(proxy.behave)) return jail.boot(bootOptions);
      const path = await jail.hostPath(SETTINGS);
      const installed = await readFile(path, "utf8");
      const settings = JSON.parse(installed);
      const rebootDeadline = Math.min(settings.rebootDeadline, 1);
      await writeFile(path, JSON.stringify({ ...settings, deadline: 1, rebootDeadline }));
      return jail.boot(bootOptions).finally(() => writeFile(path, installed));
    },
  };
}

export async function statusIn(jail: Jail) {
  const { stdout, stderr } = await jail.run(["bootseal-guest", "status", "--json"]);
  return stdout ? JSON.parse(stdout) : stderr;
}
