import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { folderOf, stepsOf } from "../support/catalog.ts";
import { keysFrom, listOf, secret, virtualMachine, yamlOf } from "../support/kubevirt.ts";
import { outputOf } from "../support/process.ts";
import { createDisk } from "./support/disk.ts";
import { baseImage } from "./support/image.ts";
import { boot, CLEAN_BOOT, HOST_ADDRESS } from "./support/machine.ts";
import { generateSshKey } from "./support/ssh.ts";

const APPLY_PATCH =
  "import json, jsonpatch, sys; print(json.dumps(jsonpatch.apply_patch(*json.load(sys.stdin))))";

test("a guest with the SMBIOS data and disks of the patched VM takes its data from Bootseal", async () => {
  await using broker = await startBroker({
    settings: { BOOTSEAL_PUBLIC_URL: `http://${HOST_ADDRESS}` },
  });
  await broker.publish({ "a/layer.yaml": "", "a/a.yaml": stepsOf("platform") });
  const key = await generateSshKey();
  const vm = virtualMachine(
    { cloudInitNoCloud: { secretRef: { name: "init" } } },
    { accessCredentials: [keysFrom("team")], domain: { firmware: { uuid: crypto.randomUUID() } } },
  );
  const list = listOf(
    vm,
    secret("team", { me: key.publicKey }),
    secret("init", { userdata: stepsOf("tenant") }),
  );
  const { code, stdout, stderr } = await broker.cli(
    [
      "instance",
      "put",
      "shop.web",
      "--delivery",
      "seed-url",
      "--os",
      "debian",
      "--kubevirt",
      "vm.yaml",
    ],
    { cwd: await folderOf({ "vm.yaml": yamlOf(list) }) },
  );
  expect(code, stderr).toBe(0);
  const input = JSON.stringify([vm, JSON.parse(stdout)]);
  const { domain, volumes } = JSON.parse(
    await outputOf(["/usr/bin/python3", "-c", APPLY_PATCH], { input }),
  ).spec.template.spec;
  expect(volumes.map(({ name }) => name)).toEqual(["root", "data"]);

  const disk = await createDisk(await baseImage("bookworm"));
  await using machine = await boot({ disk, ...domain.firmware, forwards: { 80: broker.port } });
  expect(await machine.waitForCloudInit()).toMatchObject(CLEAN_BOOT);
  const seen = await machine.ssh(
    "debian",
    key,
    "cat /var/lib/cloud/data/instance-id /etc/hostname /var/tmp/ran",
  );
  expect(seen.stdout, seen.stderr).toBe("shop.web\nweb\nplatform\ntenant\n");
});
