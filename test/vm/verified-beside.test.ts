import { expect, onTestFinished, test } from "vitest";
import { RELEASES } from "../guests/support/cache.ts";
import { stepsOf } from "../support/catalog.ts";
import { writeFiles } from "../support/files.ts";
import { createDisk, createIso } from "./support/disk.ts";
import { baseImage } from "./support/image.ts";
import { CLEAN_BOOT } from "./support/machine.ts";
import { generateSshKey } from "./support/ssh.ts";
import { BOOT_MS, oemString, outputIn, startPlatform, statusOf } from "./support/verifying.ts";

test.each(RELEASES)(
  "beside ConfigDrive on %s, the platform, the cloud and the tenant all take effect",
  async (release) => {
    const platform = await startPlatform(
      await baseImage(release),
      ["--mode", "beside", "--host-label", "region"],
      (root) =>
        writeFiles(root, {
          "/etc/cloud/cloud.cfg.d/20-drive.cfg": "datasource_list: [ ConfigDrive ]\n",
        }),
    );
    onTestFinished(platform.stop);
    await platform.broker.publish({
      "10-eu/layer.yaml": "match: { os: debian, labels: { region: eu } }",
      "10-eu/steps.yaml": stepsOf("platform"),
    });
    const key = await generateSshKey();
    const drive = await createIso("config-2", {
      "openstack/latest/meta_data.json": JSON.stringify({
        uuid: "vm-1",
        hostname: "vm-1",
        public_keys: { a: key.publicKey },
      }),
      "openstack/latest/user_data": stepsOf("tenant"),
      "openstack/latest/vendor_data.json": JSON.stringify("#!/bin/sh\ntouch /var/tmp/cloud\n"),
    });

    const disk = await createDisk(platform.image);
    await using vm = await platform.boot({
      disk,
      drives: [drive],
      smbios: [oemString("label.region", "eu")],
    });
    const outcome = await vm.waitForCloudInit(BOOT_MS);
    expect(outcome).toMatchObject(CLEAN_BOOT);
    expect(outcome.datasource).toContain("ConfigDrive");
    expect((await vm.ssh("debian", key, "hostname; cat /var/tmp/ran")).stdout).toBe(
      "vm-1\nplatform\ntenant\n",
    );
    expect(await outputIn(vm, "cd /var/tmp; ls cloud platform tenant")).toBe(
      "cloud\nplatform\ntenant",
    );
    expect(await statusOf(vm)).toMatchObject({ layers: ["10-eu"], applied: true, differences: [] });
    expect(platform.proxy.requests).toHaveLength(1);
  },
);
