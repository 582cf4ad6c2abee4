import { describe, expect, test } from "vitest";
import { toBase64 } from "../../shared/base64.ts";
import { toBytes } from "../../shared/bytes.ts";
import { parseImds } from "../../shared/sources/azure/imds.ts";
import { parseOvf } from "../../shared/sources/azure/ovf.ts";
import { azureRecord, azureTenantData } from "../../shared/sources/azure/provisioning.ts";
import { sha512Crypt } from "../../shared/sources/azure/sha512-crypt.ts";
import { hashLike, IMDS_KEY, imdsReply, OVF_KEY, ovfDocument } from "../support/azure.ts";
import { protect } from "../support/azure-secrets-tool.ts";

async function convert(imds, ovf) {
  const warnings = [];
  const sources = {
    imds: imds && parseImds(JSON.stringify(imds)),
    ovf: ovf && parseOvf(ovf),
    warn: (message) => warnings.push(message),
  };
  return { ...(await azureRecord(sources)), data: await azureTenantData(sources), warnings };
}

test("a password hashes to what openssl passwd -6 gives", async () => {
  expect(await sha512Crypt(toBytes("hunter2"), "saltsalt")).toBe(
    "$6$saltsalt$8iYtNHxjWRl.NF6oNZ5tF.iKFlQREaXBLlSmZKP6dy9l5z3vsooWNW0/GZ6Nej73/TFug6pIPSqbJoCT6dfnj.",
  );
});

test("IMDS wins the names, keys come from both, and the password is hashed with a new salt", async () => {
  const [record, again] = [
    await convert(imdsReply(), ovfDocument()),
    await convert(undefined, ovfDocument()),
  ];
  expect(record).toMatchObject({
    hostname: "web-1",
    admin: {
      name: "azureuser",
      passwordLogin: true,
      passwordHash: await hashLike(record.admin.passwordHash),
    },
    sshKeys: [IMDS_KEY, OVF_KEY],
    resourceDisk: { device: "/dev/disk/azure/resource" },
    warnings: [],
  });
  expect(again).toMatchObject({
    hostname: "from-ovf",
    admin: { name: "ovfuser" },
    resourceDisk: undefined,
  });
  expect(again.admin.passwordHash).not.toBe(record.admin.passwordHash);
});

test.each([
  [{ DisableSshPasswordAuthentication: " True " }, false, true],
  [{ DisableSshPasswordAuthentication: "false" }, true, true],
  [{ DisableSshPasswordAuthentication: "false", UserPassword: "" }, false, false],
  [{ UserPassword: "REDACTED" }, false, false],
])("%j gives password login %s", async (fields, passwordLogin, hasHash) => {
  const { admin } = await convert(undefined, ovfDocument(fields));
  expect([admin.passwordLogin, Boolean(admin.passwordHash)]).toEqual([passwordLogin, hasHash]);
});

test("a VM size with no resource disk gets none", async () => {
  const imds = imdsReply({ storageProfile: { resourceDisk: { size: "0" } } });
  expect((await convert(imds, undefined)).resourceDisk).toBeUndefined();
});

test("elements are matched by namespace, whatever their prefix", () => {
  const prefixed = ovfDocument().replace(/<(\/?)(HostName|UserName)/g, "<$1wa:$2");
  expect(parseOvf(`\r\n${prefixed.replaceAll("\n", "\r\n")}`)).toEqual(parseOvf(ovfDocument()));
  expect(
    parseOvf(ovfDocument().replace("<HostName", '<HostName xmlns="urn:other"')).hostname,
  ).toBeUndefined();
});

describe("a key as people paste it", () => {
  const [type, base64] = IMDS_KEY.split(" ");
  const wrapped = `${base64.slice(0, 40)}\r\n${base64.slice(40)}`;
  const keysOf = async (keyData) =>
    (await convert(imdsReply({ publicKeys: [{ keyData }] }), undefined)).sshKeys;

  test.each([
    ["wrapped", `${type} ${wrapped} imds\r\n`, [IMDS_KEY]],
    ["two in one field", `${IMDS_KEY}\n${OVF_KEY}`, [IMDS_KEY, OVF_KEY]],
    [
      "RFC 4716",
      `---- BEGIN SSH2 PUBLIC KEY ----\nComment: a\\\nb\n${wrapped}\n---- END SSH2 PUBLIC KEY ----`,
      [`${type} ${base64}`],
    ],
  ])("%s", async (_, keyData, keys) => expect(await keysOf(keyData)).toEqual(keys));

  test("a damaged second key does not become the first one's comment", () =>
    expect(keysOf(`${IMDS_KEY}\nssh-rsa AAAA`)).rejects.toThrow("SSH key 1 in IMDS"));

  test("a fingerprint alone is reported", async () =>
    expect((await convert(undefined, ovfDocument({}, {}, [undefined]))).warnings.join()).toContain(
      "fingerprint",
    ));
});

test("custom data comes before user data, and both pass byte for byte", async () => {
  const binary = Uint8Array.from({ length: 256 }, (_, index) => index);
  const ownJwt = `${Buffer.from('{"alg":"RS256"}').toString("base64url")}.e30.c2ln`;
  const imds = imdsReply({ userData: toBase64(ownJwt) });
  const CustomData = toBase64(binary).replace(/.{76}/g, "$&\n  ");
  expect((await convert(imds, ovfDocument({ CustomData }))).data).toEqual(binary);
  expect((await convert(imds, ovfDocument())).data).toEqual(toBytes(ownJwt));
});

test.each([
  [
    "broken XML",
    undefined,
    ovfDocument().replace("c0rrect", "c0rrect& "),
    "not well-formed XML at line 6",
  ],
  ["an entity", undefined, '<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>', "not well-formed"],
  ["deep nesting", undefined, "<a>".repeat(200_000), "the OVF is"],
  ["a huge file", undefined, " ".repeat(2 ** 20 + 1), "1 MiB"],
  [
    "a Windows OVF",
    undefined,
    ovfDocument().replaceAll("Linux", "Windows"),
    "LinuxProvisioningConfigurationSet",
  ],
  [
    "two names",
    undefined,
    ovfDocument().replace("<SSH>", "<UserName>b</UserName><SSH>"),
    "more than one UserName",
  ],
  [
    "a name that would change sudoers",
    undefined,
    ovfDocument({ UserName: 'a" ALL\nb' }),
    "not a Linux user name",
  ],
  ["a bad host name", undefined, ovfDocument({ HostName: "a b" }), "not a DNS name"],
  [
    "a bad boolean",
    undefined,
    ovfDocument({ DisableSshPasswordAuthentication: "ture" }),
    "true or false",
  ],
  ["bad base64", undefined, ovfDocument({ CustomData: "#cloud-config" }), "not base64"],
  [
    "ciphertext",
    undefined,
    ovfDocument({ CustomData: toBase64(protect("x")) }),
    "encrypted to the VM",
  ],
  ["a pre-provisioned VM", imdsReply({}, { ppsType: "Savable" }), undefined, "pre-provisioned"],
  [
    "withheld custom data",
    imdsReply({}, { hasCustomData: true }),
    ovfDocument(),
    "has custom data",
  ],
  ["a part of the IMDS reply", imdsReply().compute, undefined, "compute"],
])("%s is refused, without showing the password", async (_, imds, ovf, reason) => {
  const error = await convert(imds, ovf).catch((it) => it);
  expect(error.message).toContain(reason);
  expect(error.message).not.toContain("c0rrect");
});
