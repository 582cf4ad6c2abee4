import { chmod, chown, mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { ignitionFiles } from "../../infra/guest/boot/ignition.ts";
import { fetchInstanceData } from "../../infra/guest/exchange.ts";
import { folderOf } from "./catalog.ts";
import { writeFiles } from "./files.ts";
import { AGENT, run, withMounts } from "./process.ts";

export const OPS = 1500;
export const KEY_FILE = "/mnt/ops/.ssh/authorized_keys";

// The agent and the real chpasswd see the guest's folders in place of this machine's.
const MOUNTS = 'for path in mnt var/lib etc; do mount --bind "$path" "/$path"; done';

/**
 * Registers an instance, and lays out a guest as its first boot under Ignition leaves it. The user
 * `ops` has its home in /mnt.
 */
export async function createSyncingGuest({ broker, url }, id, record, keyFile = KEY_FILE) {
  const { token } = await broker.register(id, { delivery: "token", ...record });
  const settings = {
    url,
    mode: "datasource",
    tokenFile: "/etc/token",
    deadline: 60,
    rebootDeadline: 0,
    syncEvery: 60,
  };
  const reply = await fetchInstanceData(
    { url: broker.url, trust: broker.keys.trust, signal: AbortSignal.timeout(60_000) },
    { delivery: "token", obtain: async () => token },
  );
  const config = ignitionFiles(reply, { uuid: "", settings }).get("base.d/40-bootseal-sync.ign");
  const [managed] = JSON.parse(config).storage.files;
  const root = await folderOf({
    "etc/passwd": `root:x:0:0::/mnt/root:/bin/sh\nops:x:${OPS}:${OPS}::/mnt/ops:/bin/sh\n`,
    "etc/shadow": `root:*:1::::::\nops:${record.admin?.passwordHash ?? "*"}:1::::::\n`,
    "etc/token": token,
    "etc/bootseal/guest.json": JSON.stringify(settings),
    "etc/bootseal/trust.json": JSON.stringify(broker.keys.trust),
    [managed.path.slice(1)]: await (await fetch(managed.contents.source)).text(),
  });
  const at = (path) => join(root, path);
  await mkdir(at(join(keyFile, "..")), { recursive: true });
  await chmod(at("/mnt"), 0o755);
  await writeFile(at(keyFile), (record.sshKeys ?? []).map((key) => `${key}\n`).join(""));
  for (let path = keyFile; path !== "/mnt"; path = join(path, ".."))
    await chown(at(path), OPS, OPS);

  const inside = (argv, input?) =>
    run([...withMounts(MOUNTS), ...argv], {
      cwd: root,
      input,
      env: { NODE_EXTRA_CA_CERTS: "" },
    });
  const read = (path) => readFile(at(path), "latin1");
  return {
    token,
    settings,
    at,
    read,
    inside,
    write: (files) => writeFiles(root, files),
    sync: () => inside([...AGENT, "sync"]),
    password: async () => (await read("/etc/shadow")).match(/^ops:([^:]*)/m)[1],
    /** The lines of a key file, with the agent's " bootseal:…" tag shortened to a star. */
    keys: async (path = keyFile) =>
      (await read(path))
        .replace(/ bootseal:\w{16}$/gm, " *")
        .split("\n")
        .slice(0, -1),
    async update(patch) {
      const { status, body } = await broker.api("PATCH", `/v1/instances/${id}`, patch);
      if (status !== 200) throw new Error(JSON.stringify(body));
    },
  };
}
