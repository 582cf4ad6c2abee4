import { join } from "node:path";
import { test } from "vitest";
import { folderOf } from "../support/catalog.ts";
import { CLOUD_INIT, IGNITION } from "../support/guest-image.ts";
import {
  BESIDE,
  BROKER,
  createRoot,
  DATASOURCE,
  expectRefusal,
  keys,
} from "../support/install-root.ts";

const DAMAGED_CA = join(
  await folderOf({ "ca.pem": "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n" }),
  "ca.pem",
);

test.each([
  ["evidence as well as a token", CLOUD_INIT, [...DATASOURCE, "--attest", "tpm"], "exactly one of"],
  ["an unknown preset", CLOUD_INIT, ["--mode", "datasource", "--attest", "tdx"], "tpm, sev-snp"],
  ["no provisioner", {}, BESIDE, "neither cloud-init nor"],
  ["both provisioners", { ...CLOUD_INIT, ...IGNITION }, BESIDE, "give --provisioner"],
  [
    "its own ds-identify.cfg",
    { ...CLOUD_INIT, "/etc/cloud/ds-identify.cfg": "" },
    DATASOURCE,
    "has its own",
  ],
  ["Azure's data as well as Bootseal's", IGNITION, [...DATASOURCE, "--azure"], "in beside mode"],
  [
    "a wire server in beside mode",
    CLOUD_INIT,
    [...BESIDE, "--azure-wire-server", "http://127.0.0.1"],
    "in datasource mode",
  ],
  ["no credential", CLOUD_INIT, ["--mode", "datasource"], "exactly one of"],
  [
    "a credential in beside mode",
    CLOUD_INIT,
    [...BESIDE, "--token-file", "/token"],
    "takes none of",
  ],
  [
    "a token over plain HTTP",
    CLOUD_INIT,
    [...DATASOURCE, "--url", "http://boot.example.com"],
    "only over HTTPS",
  ],
  ["a query in the URL", CLOUD_INIT, [...BESIDE, "--url", `${BROKER}/?os=x`], "no user, query"],
  ["a damaged CA", CLOUD_INIT, [...BESIDE, "--ca", DAMAGED_CA], "a damaged certificate"],
  ["a shell for its Node", CLOUD_INIT, [...BESIDE, "--node", "/bin/sh"], "it is not Node"],
  ["a bad label name", CLOUD_INIT, [...BESIDE, "--host-label", "a b"], "no label name"],
  [
    "a private key for trust.json",
    CLOUD_INIT,
    [...BESIDE, "--trust", keys.paths.root],
    "trust.json is not valid",
  ],
  [
    "a missing program",
    IGNITION,
    ["--mode", "datasource", "--attestation-command", "/attest"],
    "has no /attest",
  ],
  [
    "a path that dracut would run",
    IGNITION,
    ["--mode", "datasource", "--attestation-command", "/$(x)"],
    "absolute path",
  ],
  [
    "a Node that is no program",
    CLOUD_INIT,
    [...BESIDE, "--node", "package.json"],
    "not a Linux program for",
  ],
])("an image with %s is refused", async (_, files, args, reason) => {
  await expectRefusal(await createRoot(files), args, reason);
});
