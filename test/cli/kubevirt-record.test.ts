import { expect, test } from "vitest";
import { toBase64 } from "../../shared/base64.ts";
import { ignition, marked } from "../support/catalog.ts";
import { brokerForFile } from "../support/file-broker.ts";
import {
  instanceOf,
  keysFrom,
  listOf,
  secret,
  virtualMachine,
  yamlOf,
} from "../support/kubevirt.ts";
import { importerFor, NETWORK, noCloud, USER_DATA } from "../support/kubevirt-import.ts";

const broker = await brokerForFile(marked("platform"));
const put = importerFor(broker);

const FORMS = {
  inline: { userData: USER_DATA, networkData: NETWORK },
  base64: {
    userDataBase64: toBase64(USER_DATA).replace(/.{16}/g, "$&\n"),
    networkDataBase64: toBase64(NETWORK),
  },
  "a Secret": { secretRef: { name: "lower" }, networkDataSecretRef: { name: "lower" } },
  "a Secret's stringData": {
    secretRef: { name: "camel" },
    networkDataSecretRef: { name: "camel" },
  },
};
const SECRETS = [
  secret("lower", { userData: "not this", userdata: USER_DATA, networkdata: NETWORK }),
  secret("lower", { userdata: "another namespace's" }, "other"),
  {
    ...secret("camel", { userData: "not this" }),
    stringData: { userData: USER_DATA, networkData: NETWORK },
  },
];

test.each(
  ["cloudInitNoCloud", "cloudInitConfigDrive"].flatMap((kind) =>
    Object.keys(FORMS).map((form) => [kind, form]),
  ),
)("%s gives user-data and network data from %s", async (kind, form) => {
  const { record, stderr } = await put([
    yamlOf(virtualMachine({ [kind]: FORMS[form] })),
    yamlOf(listOf(...SECRETS)),
  ]);
  expect(record).toMatchObject({
    hostname: "web",
    networkConfig: { content: NETWORK },
    userData: { content: toBase64(USER_DATA) },
  });
  expect(stderr).toMatch(/by DHCP .* seed-disk/);
});

const VOLUMES = {
  image: { containerDisk: { image: "registry.example.com/debian:12" } },
  overlay: { ephemeral: { persistentVolumeClaim: { claimName: "a" } } },
  claim: { persistentVolumeClaim: { claimName: "b" } },
  imported: { dataVolume: { name: "c" } },
  host: { hostDisk: { path: "/d.img", type: "Disk" } },
  scratch: { emptyDisk: { capacity: "1Gi" } },
};

test.each([
  [true, { image: {}, claim: {} }],
  [true, { overlay: {} }],
  [true, { claim: {}, image: { bootOrder: 2 } }],
  [true, { image: { cdrom: {} }, scratch: {} }],
  [true, { image: null }],
  [undefined, { claim: {}, image: {} }],
  [undefined, { scratch: {}, host: {} }],
  [undefined, { image: { bootOrder: 2 }, imported: { bootOrder: 1 } }],
  [undefined, { image: { cdrom: {}, bootOrder: 1 }, imported: { bootOrder: 2 } }],
  [undefined, { claim: null }],
])("reusableSeed is %s for the disks %j", async (reusableSeed, given) => {
  const volumes = Object.keys(given).map((name) => ({ name, ...VOLUMES[name] }));
  const disks = Object.entries(given).flatMap(([name, disk]) => (disk ? { name, ...disk } : []));
  const vm = virtualMachine(undefined, { volumes, domain: { devices: { disks } } });
  const { record, stderr } = await put(yamlOf(instanceOf(vm)));
  expect(record.reusableSeed).toBe(reusableSeed);
  expect(stderr.includes("seed URL stays open")).toBe(reusableSeed === true);
});

test("the operator's word on the seed wins, and a verifying guest has no seed to keep open", async () => {
  const vm = yamlOf(noCloud());
  expect((await put(vm, { flags: ["--no-reusable-seed"] })).record.reusableSeed).toBe(false);
  expect((await put(vm, { delivery: "token" })).record.reusableSeed).toBeUndefined();
});

const fromSecret = noCloud({ secretRef: { name: "init" } });
const withKeys = noCloud(undefined, { accessCredentials: [keysFrom("team")] });
const init = secret("init", { userdata: USER_DATA });

test.each([
  [
    "missing Secrets",
    yamlOf(noCloud(FORMS["a Secret"], { accessCredentials: [keysFrom("team")] })),
    '"team", "lower"',
  ],
  [
    "another namespace's Secret",
    yamlOf(fromSecret, secret("init", {}, "other")),
    '"init" of namespace shop',
  ],
  ["a repeated Secret", yamlOf(fromSecret, init, init), "could both be meant"],
  [
    "a Secret without the key",
    yamlOf(fromSecret, secret("init", { "user-data": "x" })),
    "no key userdata or userData",
  ],
  [
    "bad base64",
    yamlOf(fromSecret, { ...init, data: { userdata: "hunter2!" } }),
    "data.userdata: must be base64",
  ],
  ["a bad key", yamlOf(withKeys, secret("team", { me: "\nhunter2" })), "Secret team/me:2"],
  ["a misspelt field", yamlOf(noCloud({ userdata: USER_DATA })), 'unknown field "userdata"'],
  ["two forms", yamlOf(noCloud({ userData: "a", userDataBase64: "YQ==" })), "only one of userData"],
  [
    "two Ignition configs",
    yamlOf(noCloud(undefined, { annotation: ignition() })),
    "different configs",
  ],
  ["too much user-data", yamlOf(noCloud({ userData: "x".repeat(2 ** 20 + 1) })), "1 MiB"],
  ["bad network data", yamlOf(noCloud({ networkData: "hunter2: 1" })), "not a network-config"],
  ["two VMs", yamlOf(noCloud(), noCloud(undefined, { namespace: "other" })), "shop/web, other/web"],
  ["no VM", yamlOf(init), "no VirtualMachine"],
  ["bad YAML", "kind: Secret\nstringData: hunter2: x\n", "0.yaml:2: invalid YAML"],
])("%s: refused by name, with nothing saved and no secret shown", async (_, text, message) => {
  const { code, stdout, stderr, record } = await put(text);
  expect({ code, stdout, record }).toEqual({ code: 1, stdout: "", record: undefined });
  expect(stderr).toContain(message);
  expect(stderr).not.toContain("hunter2");
});
