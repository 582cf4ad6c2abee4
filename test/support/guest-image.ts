import { cp, mkdir, rename } from "node:fs/promises";
import { dirname, join } from "node:path";
import { resolveInRoot } from "../../infra/cli/image/root.ts";
import { bootseal, RUNTIME, run } from "./process.ts";

export const CLOUD_INIT = { "/usr/lib/python3/dist-packages/cloudinit/sources/__init__.py": "" };
export const IGNITION = { "/usr/lib/dracut/modules.d/30ignition/module-setup.sh": "" };

/**
 * Gives a root this machine's shell, and the libraries that its Node needs. Returns the libraries'
 * paths.
 */
export async function addSystem(root) {
  const libraries = (await run(["ldd", process.execPath])).stdout.match(/\/\S+/g);
  for (const path of ["/bin/sh", ...libraries]) {
    const copy = await resolveInRoot(root, path);
    await mkdir(dirname(copy), { recursive: true });
    await cp(path, copy, { dereference: true });
  }
  return libraries.map((path) => join(root, path));
}

/** Runs install-guest, which must succeed, and returns its report. */
export async function installGuest(root, url, keys, args, options?) {
  const call = [
    "install-guest",
    "--json",
    "--root",
    root,
    "--url",
    url,
    "--trust",
    keys.paths.trust,
    ...(args.includes("--runtime") ? [] : ["--runtime", RUNTIME]),
    ...args,
  ];
  const { code, stdout, stderr } = await bootseal(call, options);
  if (code !== 0) throw new Error(stderr);
  return JSON.parse(stdout);
}

/**
 * An SMBIOS table as firmware lays it out: a system's structure, these OEM strings, and the end
 * mark.
 */
export function smbiosTable(...strings) {
  const structure = (type, fields, texts) =>
    Buffer.concat([
      Buffer.of(type, 4 + fields.length, 0, type, ...fields),
      Buffer.from(`${texts.join("\0")}\0\0`),
    ]);
  return Buffer.concat([
    structure(1, [1, 0, 0, 0], ["bootseal.token=not.oem"]),
    structure(11, [strings.length], strings),
    structure(127, [], []),
  ]);
}

/** Renames a root's agent, so that a script can stand in for it. Returns its new path in the guest. */
export async function moveAgentAside(root) {
  const path = "/usr/bin/real-agent";
  await rename(join(root, "usr/bin/bootseal-guest"), join(root, path));
  return path;
}
