import { existsSync, statSync } from "node:fs";
import { readdir, readFile, symlink, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { folderOf } from "../support/catalog.ts";
import { writeFiles } from "../support/files.ts";
import { CLOUD_INIT, IGNITION } from "../support/guest-image.ts";
import { createCertificate } from "../support/guest-proxy.ts";
import { BESIDE, BROKER, createRoot, DATASOURCE, expectRefusal } from "../support/install-root.ts";

test("only programs are executable", async () => {
  const root = await createRoot(IGNITION);
  const { files } = await root.install(BESIDE);
  const executable = Object.keys(files).filter(
    (it) => statSync(join(root.folder, it)).mode & 0o111,
  );
  expect(executable.map((path) => basename(path)).sort()).toEqual([
    "bootseal-guest",
    "module-setup.sh",
    "need-network.sh",
    "node",
    "require-files.sh",
  ]);
});

test("installing in another mode leaves nothing of the first", async () => {
  const root = await createRoot();
  const first = await root.install(DATASOURCE);
  const second = await root.install(BESIDE);
  const dropped = Object.keys(first.files).filter((path) => !(path in second.files));
  expect(dropped).toContain("/etc/cloud/ds-identify.cfg");
  expect(dropped.filter((path) => existsSync(join(root.folder, path)))).toEqual([]);
});

test("the image's links are followed as the guest would follow them", async () => {
  const outside = await folderOf({ target: "untouched" });
  const root = await createRoot({ ...CLOUD_INIT, "/usr/bin/other": "" });
  await symlink(outside, join(root.folder, "etc"));
  await symlink(`${"../".repeat(20)}${outside}/lib`, join(root.folder, "usr/lib/bootseal"));
  await symlink(join(outside, "target"), join(root.folder, "usr/bin/bootseal-guest"));
  await root.install(BESIDE);
  expect(await readdir(outside)).toEqual(["target"]);
  expect(await readFile(join(outside, "target"), "utf8")).toBe("untouched");
  expect(await root.read(`${outside}/bootseal/guest.json`)).toContain(BROKER);
});

test("a private key in the CA file stays out of the image", async () => {
  const { ca, cert, key } = await createCertificate("127.0.0.1");
  await writeFile(ca, `${key}${cert}`);
  const root = await createRoot();
  await root.install([...BESIDE, "--ca", ca]);
  expect(await root.read("/etc/bootseal/ca.pem")).toBe(String(cert));
});

test.each([CLOUD_INIT, IGNITION])("only --sync-every installs a timer (%#)", async (files) => {
  const root = await createRoot(files);
  const every = ["--sync-every", "90"];
  const units = join(root.folder, "usr/lib/systemd/system");
  await expectRefusal(root, [...DATASOURCE, ...every], "has no systemd");
  await writeFiles(root.folder, { "/usr/lib/systemd/systemd": "" });
  await expectRefusal(root, [...BESIDE, ...every], "a guest that has a token");
  await root.install([...DATASOURCE, ...every]);
  expect(await readFile(join(units, "bootseal-sync.timer"), "utf8")).toMatch(
    /^OnUnitActiveSec=90$/m,
  );
  await root.install(DATASOURCE);
  expect(await readdir(units, { recursive: true })).toEqual(["timers.target.d"]);
  expect(await root.read("/etc/bootseal/guest.json")).not.toContain("sync");
});
