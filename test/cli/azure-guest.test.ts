import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { toBase64 } from "../../shared/base64.ts";
import {
  hashLike,
  IMDS_KEY,
  imdsReply,
  OVF_KEY,
  ovfDocument,
  PASSWORD,
  runAzureGuest,
} from "../support/azure.ts";
import { protect, signImds } from "../support/azure-secrets-tool.ts";
import { script } from "../support/files.ts";

const CONFIG = '{"ignition":{"version":"3.3.0"}}\r\n';
const IDENTITY = "base.d/40-azure-identity.ign";
const ENABLED = { SECRETS_ENABLED: "true" };
const WITH_PROXY = ovfDocument({}, { ProvisionGuestProxyAgent: "true" });
const signed = signImds(imdsReply());
const protectedOvf = (fields = {}) => ovfDocument({ UserPassword: protect(PASSWORD), ...fields });
const adminOf = ({ written }) => JSON.parse(written[IDENTITY]).passwd.users[0];

test("an ordinary VM needs neither of Microsoft's programs, and its password is only ever hashed", async () => {
  const data = gzipSync(CONFIG);
  const ovf = ovfDocument({ CustomData: toBase64(data) });
  const result = await runAzureGuest({ ovf, programs: { tool: undefined } });
  expect(result).toMatchObject({ code: 0, stdout: "", stderr: "" });
  expect(result.written["user.ign"]).toEqual(data);
  const { passwordHash, ...admin } = adminOf(result);
  expect(admin).toEqual({ name: "azureuser", sshAuthorizedKeys: [IMDS_KEY, OVF_KEY] });
  expect(passwordHash).toBe(await hashLike(passwordHash));
  expect(Object.values(result.written).join()).not.toContain("c0rrect");
  for (const name of Object.keys(result.written))
    expect(statSync(join(result.out, name)).mode & 0o777).toBe(0o600);
});

test("with no tenant data, user.ign is a config that does nothing", async () => {
  const { written } = await runAzureGuest({ args: ["--no-resource-disk"] });
  expect(Object.keys(written).sort()).toEqual([IDENTITY, "user.ign"]);
  expect(JSON.parse(written["user.ign"])).toEqual({ ignition: { version: "3.0.0" } });
});

test.each([
  ["inside the base64", toBase64(protect(CONFIG))],
  ["in place of the base64", protect(toBase64(CONFIG))],
  ["with no base64 at all", protect(CONFIG)],
])("protected custom data %s is opened, and only signed keys count", async (_, CustomData) => {
  const result = await runAzureGuest({
    imds: signed,
    ovf: protectedOvf({ CustomData }),
    env: ENABLED,
  });
  expect(String(result.written["user.ign"])).toBe(CONFIG);
  const { passwordHash, sshAuthorizedKeys } = adminOf(result);
  expect([passwordHash, sshAuthorizedKeys]).toEqual([await hashLike(passwordHash), [IMDS_KEY]]);
  expect(result.stderr).toContain("left out");
});

test("signed user data passes on", async () => {
  const imds = signImds(imdsReply({ userData: toBase64(CONFIG) }));
  const { written } = await runAzureGuest({
    imds,
    ovf: protectedOvf(),
    args: ["--require-protected"],
  });
  expect(String(written["user.ign"])).toBe(CONFIG);
});

test.each([
  ["the image", { args: ["--require-protected"] }],
  ["the vTPM", { env: ENABLED }],
  ["a signature", {}],
])(
  "Afterburn's unchecked keys are turned off when %s calls for protected data",
  async (_, options) => {
    const { written } = await runAzureGuest({ imds: signed, ovf: protectedOvf(), ...options });
    expect(String(written["base.d/40-azure-afterburn.ign"])).toContain(
      "afterburn-sshkeys@.service",
    );
  },
);

test("IMDS is not asked until the proxy agent is ready", async () => {
  const { code, requests } = await runAzureGuest({
    ovf: WITH_PROXY,
    programs: { proxy: script('sleep 0.3; echo "$*" >ready'), ready: "" },
    answer: (_, folder) =>
      readFileSync(join(folder, "ready"), "utf8") === "--status --wait 120\n"
        ? undefined
        : { status: 403 },
  });
  expect([code, requests.length]).toEqual([0, 1]);
});

test("IMDS is tried again while it starts, and with an older API version where the newest is unknown", async () => {
  const statuses = [410, 429, 400];
  const { code, requests } = await runAzureGuest({
    answer: () => (statuses.length > 0 ? { status: statuses.shift() } : undefined),
  });
  expect([code, requests.at(-1).url]).toEqual([
    0,
    "/metadata/instance?api-version=2021-08-01&extended=true",
  ]);
});

const noTool = { tool: undefined };
const tampered = { ...signed, compute: { ...signed.compute, userData: toBase64(CONFIG) } };
const partialVerdict = script(
  `cat >/dev/null; echo '{"validated":true,"fields":{"vmId":"valid"}}'; [ $1 = validate-imds-metadata ]`,
);

test.each([
  [
    "protected custom data and no tool",
    { ovf: ovfDocument({ CustomData: protect(CONFIG) }), programs: noTool },
    "not installed",
  ],
  ["a protected password and no tool", { ovf: protectedOvf(), programs: noTool }, "not installed"],
  [
    "protected user data and no tool",
    { imds: imdsReply({ userData: toBase64(protect(CONFIG)) }), programs: noTool },
    "not installed",
  ],
  ["signed IMDS data and no tool", { imds: signed, programs: noTool }, "not installed"],
  [
    "a secret that the tool refuses",
    { ovf: ovfDocument({ CustomData: protect(CONFIG).slice(0, -9) }) },
    "does not match",
  ],
  [
    "a tool that hands the ciphertext back",
    { ovf: protectedOvf(), programs: { tool: script("cat; [ $1 = unprotect-secret ]") } },
    "did not decrypt",
  ],
  ["changed user data", { imds: tampered }, "field=userData"],
  [
    "a signature that skips the user data",
    { imds: signed, programs: { tool: partialVerdict } },
    "fields.userData",
  ],
  ["a signature that was stripped", { ovf: protectedOvf(), env: ENABLED }, "not signed"],
  [
    "no signature, in an image that demands one",
    { programs: noTool, args: ["--require-protected"] },
    "not signed",
  ],
  [
    "the host's own custom data",
    { imds: signed, ovf: protectedOvf({ CustomData: toBase64(CONFIG) }), env: ENABLED },
    "in clear",
  ],
  ["the host's own password", { imds: signed, env: ENABLED }, "in clear"],
  [
    "a confidential VM whose TPM does not answer",
    { programs: { tool: script("[ $1 = is-cvm ]") } },
    "cannot tell",
  ],
  [
    "clear custom data beside signed IMDS data",
    { imds: signed, ovf: protectedOvf({ CustomData: toBase64(CONFIG) }) },
    "in clear",
  ],
  ["a tool that cannot start", { programs: { tool: script("exit 127") } }, "cannot tell"],
  [
    "a tool that lacks its interpreter",
    { programs: { tool: { content: "#!/none", mode: 0o755 } } },
    "cannot tell",
  ],
  ["a missing proxy agent", { ovf: WITH_PROXY }, "not installed"],
  [
    "a proxy agent that fails",
    { ovf: WITH_PROXY, programs: { proxy: script("exit 2") } },
    "failed with 2",
  ],
  ["a denial from the proxy agent", { answer: () => ({ status: 403 }) }, "403"],
])("it stops and writes nothing on %s", async (_, options, reason) => {
  const { code, stderr, written } = await runAzureGuest(options);
  expect(stderr).toContain(reason);
  expect([code, written]).toEqual([1, {}]);
  expect(stderr).not.toMatch(/c0rrect|eyJ/);
});

test.each(["--deadline=soon", "--unknown"])("%s is a wrong call", async (argument) => {
  const { code, requests } = await runAzureGuest({ args: [argument] });
  expect([code, requests]).toEqual([2, []]);
});
