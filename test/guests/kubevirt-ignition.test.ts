import { afterAll, describe, expect, test } from "vitest";
import { ignitionFiles } from "../../infra/guest/boot/ignition.ts";
import { fetchInstanceData } from "../../infra/guest/exchange.ts";
import { toBase64 } from "../../shared/base64.ts";
import { createIssuer, IMAGE, SHAPES } from "../support/attestation.ts";
import { startBroker } from "../support/broker.ts";
import { folderOf, ignition } from "../support/catalog.ts";
import {
  instanceOf,
  keysFrom,
  patched,
  secret,
  virtualMachine,
  yamlOf,
} from "../support/kubevirt.ts";
import { ed25519Key } from "../support/ssh-keys.ts";
import { runIgnition } from "./support/ignition.ts";
import { fetchInInstance } from "./support/kubevirt.ts";

const unitsOf = (side) =>
  ["both", side].map((name) => ({ name: `${name}.service`, contents: `#${side}` }));
const TENANT = ignition(
  { systemd: { units: unitsOf("tenant") }, passwd: { users: [{ name: "core" }] } },
  "3.3.0",
);
const KEY = ed25519Key();
const SECRETS = [secret("config", { userdata: TENANT }), secret("team", { me: KEY })];
const withKeys = (method) => ({ accessCredentials: [keysFrom("team", method)] });

// Each manifest, and the platform that its image was made for.
const FORMS = [
  [
    "a config drive",
    virtualMachine({ cloudInitConfigDrive: { userData: TENANT } }, withKeys("configDrive")),
    "kubevirt",
  ],
  [
    "a NoCloud volume",
    virtualMachine({ cloudInitNoCloud: { userDataBase64: toBase64(TENANT) } }, withKeys("noCloud")),
    "kubevirt",
  ],
  [
    "a Secret",
    virtualMachine({ cloudInitConfigDrive: { secretRef: { name: "config" } } }),
    "kubevirt",
  ],
  ["the annotation", virtualMachine(undefined, { annotation: TENANT }), "qemu"],
  [
    "the annotation and an image that ignores it",
    virtualMachine(undefined, { annotation: TENANT }),
    "kubevirt",
  ],
  ["no config", virtualMachine(), "kubevirt"],
];

const issuer = await createIssuer("trustee");
const broker = await startBroker({
  settings: { BOOTSEAL_ATTESTATION: JSON.stringify([{ ...issuer.entry, jwks: issuer.jwks }]) },
});
const ATTESTED = ` --issuer trustee --measurement measurement=${SHAPES.trustee.pin(IMAGE).measurement}`;
afterAll(() => broker.stop());
await broker.publish({
  "10-coreos/layer.yaml": "match: { variant: coreos }",
  "10-coreos/units.ign": ignition({ systemd: { units: unitsOf("platform") } }),
});

/** Returns the VirtualMachineInstance that would run after the patch. */
async function move(manifest, delivery, id = SHAPES.trustee.newId()) {
  const flags =
    `--delivery ${delivery} --os fedora --variant coreos --kubevirt vm.yaml${delivery === "attested" ? ATTESTED : ""}`.split(
      " ",
    );
  const cwd = await folderOf({ "vm.yaml": yamlOf(manifest, ...SECRETS) });
  const { code, stdout, stderr } = await broker.cli(["instance", "put", id, ...flags], {
    cwd,
  });
  expect(code, stderr).toBe(0);
  const result = patched(manifest, stdout);
  return result.kind === "VirtualMachine" ? instanceOf(result) : result;
}

describe.each(FORMS)("a CoreOS VM with %s", (form, vm, platform) => {
  function expectBothSides({ systemd, storage, passwd }) {
    const tenant =
      form === "no config"
        ? { "both.service": "#platform" }
        : { "both.service": "#tenant", "tenant.service": "#tenant" };
    const units = Object.fromEntries(systemd.units.map(({ name, contents }) => [name, contents]));
    delete units["bootseal-report.service"];
    expect(units).toEqual({ "platform.service": "#platform", ...tenant });
    expect(storage.files.map(({ path }) => path)).toContain("/etc/hostname");
    if (vm.spec.template.spec.accessCredentials)
      expect(passwd.users).toMatchObject([{ name: "core", sshAuthorizedKeys: [KEY] }]);
  }

  test.each([vm, instanceOf(vm)])(
    "gets its config over the platform's from its seed URL, as a $kind",
    async (manifest) => {
      const { config, log } = await fetchInInstance(await move(manifest, "seed-url"), platform);
      expect(config, log).not.toBeNull();
      expectBothSides(JSON.parse(config));
    },
  );

  test.each(["token", "attested"])(
    "gets the same from the agent, with %s delivery",
    async (delivery) => {
      const id = SHAPES.trustee.newId();
      const instance = await move(vm, delivery, id);
      expect(JSON.stringify(instance)).not.toContain("tenant");
      const exchange = {
        url: broker.url,
        trust: broker.keys.trust,
        signal: AbortSignal.timeout(60_000),
      };
      const obtain = async (nonce) =>
        delivery === "token" ? instance.spec.domain.chassis.serial : issuer.sign(id, nonce);
      const files = Object.fromEntries(
        ignitionFiles(await fetchInstanceData(exchange, { delivery, obtain })),
      );
      const { config, log } = await fetchInInstance(instance, platform, files);
      expect(config, log).not.toBeNull();
      // The base configs are merged only by the later stages.
      expectBothSides(
        (await runIgnition({ systemFiles: { ...files, "user.ign": config } })).config,
      );
    },
  );

  test("stops its boot if it should have the agent and has none", async () => {
    const { config, log } = await fetchInInstance(await move(vm, "token"), platform);
    expect([config, log]).toEqual([null, expect.stringContaining("config is not valid")]);
  });
});
