import { expect, test } from "vitest";
import { toBase64 } from "../../shared/base64.ts";
import {
  IMDS_KEY,
  imdsReply,
  OVF_KEY,
  ovfDocument,
  PASSWORD,
  runAzureGuest,
} from "../support/azure.ts";
import { protect, signImds } from "../support/azure-secrets-tool.ts";
import { ed25519Key } from "../support/ssh-keys.ts";
import { runIgnition, validateIgnition } from "./support/ignition.ts";

const TENANT_KEY = ed25519Key("tenant");
const TENANT = JSON.stringify({
  ignition: { version: "3.3.0" },
  passwd: { users: [{ name: "azureuser", sshAuthorizedKeys: [TENANT_KEY], shell: "/bin/zsh" }] },
  storage: { files: [{ path: "/etc/hostname", contents: { source: "data:,tenant" } }] },
});
const sourceOf = (config, path) =>
  config.storage.files.find((it) => it.path === path).contents.source;
const textOf = (config, path) => atob(sourceOf(config, path).split(",")[1]);

test.each([
  ["custom data", { ovf: ovfDocument({ CustomData: toBase64(TENANT) }) }, [IMDS_KEY, OVF_KEY]],
  ["user data", { imds: imdsReply({ userData: toBase64(TENANT) }) }, [IMDS_KEY, OVF_KEY]],
  [
    "protected custom data",
    {
      imds: signImds(imdsReply()),
      ovf: ovfDocument({ UserPassword: protect(PASSWORD), CustomData: protect(toBase64(TENANT)) }),
      args: ["--require-protected"],
    },
    [IMDS_KEY],
    [{ name: "afterburn-sshkeys@.service", dropins: [{ name: "zz-bootseal.conf" }] }],
  ],
])(
  "Ignition merges the Azure configs with a tenant's %s",
  async (_, options, keys, moreUnits = []) => {
    const { out, written } = await runAzureGuest(options);
    expect(Object.keys(written)).toHaveLength(3 + moreUnits.length);
    for (const file of Object.values(written))
      expect(await validateIgnition(file)).toMatchObject({ code: 0, stdout: "", stderr: "" });

    const { config } = await runIgnition({ systemDir: out });
    expect(config.passwd.users).toMatchObject([
      {
        name: "azureuser",
        shell: "/bin/zsh",
        passwordHash: expect.stringMatching(/^\$6\$/),
        sshAuthorizedKeys: [...keys, TENANT_KEY],
      },
    ]);
    expect(sourceOf(config, "/etc/hostname")).toBe("data:,tenant");
    expect(textOf(config, "/etc/sudoers.d/50-bootseal")).toContain('"azureuser" ALL');
    expect(textOf(config, "/etc/ssh/sshd_config.d/40-default-bootseal.conf")).toBe(
      "PasswordAuthentication yes\n",
    );
    expect(config.systemd.units).toMatchObject([
      ...moreUnits,
      { name: "bootseal-resource-disk.service", enabled: true },
    ]);
  },
);

test("with no tenant data, Azure's host name stands", async () => {
  const { config } = await runIgnition({ systemDir: (await runAzureGuest()).out });
  expect(textOf(config, "/etc/hostname")).toBe("web-1\n");
});
