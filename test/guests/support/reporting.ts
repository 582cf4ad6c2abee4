import { script } from "../../support/files.ts";
import { startProxy } from "../../support/guest-proxy.ts";
import { outputOf } from "../../support/process.ts";
import { createJail, type Jail, type JailOptions, noCloud } from "./cloud-init.ts";

/** Long enough for any report that can be delivered. A boot ends as soon as that has happened. */
export const STAYS_UP = { uptimeSeconds: 120 };

// A guest whose root is an overlay or a tmpfs takes itself for a live system. The jail's root may be
// either, so this `stat` always names a disk's file system.
export const ON_A_DISK = { "/var/usrlocal/bin/stat": script("echo ext2/ext3") };

export interface GuestOptions extends JailOptions {
  catalog?: Record<string, string>;
  userData?: string;
  certificate?: object;
}

/** A registered instance, and a stock guest that fetches its seed through a proxy. */
export async function createGuest(broker, options: GuestOptions) {
  const { catalog = { "10/layer.yaml": "" }, userData = "", certificate, files } = options;
  const id = crypto.randomUUID();
  const record = { revision: await broker.upload(catalog), userData: btoa(userData) };
  const { token } = await broker.register(id, record);
  const proxy = await startProxy(broker, certificate);
  const seedUrl = `${proxy.url}/seed/${token}/`;
  return {
    id,
    proxy,
    seedUrl,
    jail: await createJail({ seedUrl, ...options, files: { ...ON_A_DISK, ...files } }),
    status: () => statusOf(broker, id),
    reports: () => proxy.requests.filter(({ path }) => path.endsWith("/report")),
    [Symbol.asyncDispose]: proxy.stop,
  };
}

export async function statusOf(broker, id) {
  return (await broker.api("GET", `/v1/instances/${id}`)).body.status;
}

export async function giveSeedUrl(jail: Jail, seedUrl: string): Promise<void> {
  const path = "/etc/cloud/cloud.cfg";
  const cloudCfg = { ...JSON.parse(await jail.read(path)), ...noCloud(seedUrl) };
  await jail.write(path, JSON.stringify(cloudCfg));
}

/** Gives a jail a copy of another's files. Its cloud-init stays its own. */
export async function takeDisk(jail: Jail, from: Jail): Promise<void> {
  await outputOf(["cp", "--archive", "--no-target-directory", from.root, jail.root]);
}
