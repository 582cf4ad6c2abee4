import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderOf } from "../support/catalog.ts";
import { CLOUD_INIT, IGNITION, installGuest } from "../support/guest-image.ts";
import { BESIDE, BROKER, createRoot, keys } from "../support/install-root.ts";
import { bootseal, outputOf } from "../support/process.ts";
import { programFor } from "./support/runners.ts";

const STORE = "/etc/ssl/certs/ca-certificates.crt";

/** A root with a shell for this CPU, and no C library at all. */
const bareRoot = async (files, cpu = process.arch) =>
  folderOf({ "/bin/sh": { content: await readFile(programFor(cpu)), mode: 0o755 }, ...files });

test.each(["x64", "arm64"])("an image for %s gets its own program, in under 5 MiB", async (cpu) => {
  const root = await bareRoot({ ...IGNITION, [STORE]: "" }, cpu);
  const { bytes } = await installGuest(root, BROKER, keys, BESIDE);
  expect(bytes).toBeLessThan(5 * 1024 * 1024);
  await outputOf(["cmp", programFor(cpu), join(root, "usr/bin/bootseal-guest")]);
  const read = (path) => readFile(join(root, path), "utf8");
  expect(await read("/etc/dracut.conf.d/50-bootseal.conf")).toContain(
    `install_items+=" ${STORE} "`,
  );
  const notices = await read("/usr/lib/bootseal/THIRD-PARTY-NOTICES.txt");
  for (const name of ["scriptc-runtime", "mbedtls", "musl"])
    expect(notices).toContain(`\n${name}, from`);
});

test("native is the default, is named, and replaces an earlier Node", async () => {
  const { folder: root, install } = await createRoot({ ...CLOUD_INIT, [STORE]: "" });
  await install([...BESIDE, "--runtime", "node"]);
  const target = ["--root", root, "--url", BROKER, "--trust", keys.paths.trust];
  const { stdout, stderr } = await bootseal(["install-guest", ...target, ...BESIDE]);
  expect(stdout + stderr).toContain("with the native runtime");
  expect(existsSync(join(root, "usr/lib/bootseal/node"))).toBe(false);
  expect(await outputOf(["chroot", root, "/usr/bin/bootseal-guest", "--help"])).toContain("Usage");
});

test.each([
  ["no CA store", {}, BESIDE, "install ca-certificates in it, or give --ca"],
  ["--node too", {}, [...BESIDE, "--node", process.execPath], "--node is for --runtime node"],
  [
    "an attestation command for Node",
    { "/attest": { content: "#!/usr/lib/bootseal/node\n", mode: 0o755 } },
    ["--mode", "datasource", "--attestation-command", "/attest"],
    "only --runtime node installs",
  ],
])("a native install with %s is refused", async (_, files, args, reason) => {
  const root = await bareRoot({ ...CLOUD_INIT, ...files });
  await expect(installGuest(root, BROKER, keys, args)).rejects.toThrow(reason);
  expect(existsSync(join(root, "etc/bootseal"))).toBe(false);
});
