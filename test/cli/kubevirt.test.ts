import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { toBase64 } from "../../shared/base64.ts";
import { folderOf, ignition, marked } from "../support/catalog.ts";
import { brokerForFile } from "../support/file-broker.ts";
import {
  instanceOf,
  keysFrom,
  listOf,
  patched,
  secret,
  virtualMachine,
  yamlOf,
} from "../support/kubevirt.ts";
import { ed25519Key } from "../support/ssh-keys.ts";

const USER_DATA = "#cloud-config\r\npassword: hunter2 é😀\n\n";
const NETWORK = "version: 2\nethernets: { eth0: { dhcp4: true } }\n";
const noCloud = (source = { userData: USER_DATA }, fields = {}) =>
  virtualMachine({ cloudInitNoCloud: source }, fields);

const broker = await brokerForFile(marked("platform"));

async function put(
  contents,
  { id = crypto.randomUUID(), verb = "put", flags = [], delivery = "seed-url", os = "debian" } = {},
) {
  const files = Object.fromEntries([contents].flat().map((it, index) => [`${index}.yaml`, it]));
  const result = await broker.cli(
    [
      "instance",
      verb,
      id,
      "--delivery",
      delivery,
      "--os",
      os,
      "--kubevirt",
      ...Object.keys(files),
      ...flags,
    ],
    { cwd: await folderOf({ ...files, network: NETWORK }) },
  );
  const { status, body } = await broker.api("GET", `/v1/instances/${id}?secrets=true`);
  return { ...result, record: status === 200 ? body : undefined };
}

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

test("the patch sets the serial and takes out the cloud-init disk, leaving the guest agent's credentials", async () => {
  const keys = [ed25519Key("a"), ed25519Key("b"), ed25519Key("c")];
  const userData = randomBytes(99);
  const agent = [
    keysFrom("agent-keys", "qemuGuestAgent", { users: ["ops"] }),
    { userPassword: keysFrom("passwords", "qemuGuestAgent").sshPublicKey },
  ];
  const fields = { architecture: "arm64", hostname: "shop-1" };
  const vm = noCloud(
    { secretRef: { name: "init" } },
    {
      ...fields,
      accessCredentials: [keysFrom("team"), ...agent, keysFrom("boss")],
      domain: { firmware: { uuid: "u", serial: "old" } },
    },
  );
  const secrets = [
    secret("team", { z: keys[1], empty: "", a: `# laptop\r\n${keys[0]}\r\n` }),
    secret("boss", { key: `${keys[2]}\n${keys[0]}\n` }),
    secret("init", { userdata: userData }),
  ];
  const text = `\ufeff---\n${yamlOf(listOf(vm, instanceOf(vm)), { kind: "Service" }, ...secrets)}---\n`;
  const { stdout, stderr, record } = await put(text.replaceAll("\n", "\r\n"));
  expect(record).toMatchObject({
    hostname: "shop-1",
    sshKeys: keys,
    selector: { os: "debian", arch: "arm64" },
  });
  expect(stderr).toMatch(/Left alone: qemuGuestAgent .* agent-keys, passwords\./);
  expect(stderr).toContain("replaces the VM's firmware serial");
  expect(stderr).toContain("kubectl patch vm web -n shop");
  expect(stderr).not.toContain("DHCP");

  const result = patched(vm, stdout);
  const firmware = { uuid: "u", serial: expect.stringMatching(/^ds=nocloud-net;s=http/) };
  expect(result).toEqual(
    virtualMachine(undefined, { ...fields, accessCredentials: agent, domain: { firmware } }),
  );
  const seedUrl = result.spec.template.spec.domain.firmware.serial.split(";s=")[1];
  expect(Buffer.from(await (await fetch(`${seedUrl}user-data`)).arrayBuffer())).toEqual(userData);

  vm.spec.template.spec.volumes.shift();
  expect(() => patched(vm, stdout)).toThrow();
});

test.each(["debian", "flatcar"])(
  "the patch for a %s VM that was saved from a cluster fits only that VM, as it was then",
  async (os) => {
    const vm = virtualMachine(undefined);
    const live = (uid, generation) => ({ ...vm, metadata: { ...vm.metadata, uid, generation } });
    const { stdout, stderr } = await put(yamlOf(live("a", 3)), { os });
    expect(stderr).not.toContain("not saved from a cluster");
    expect(JSON.stringify(patched(live("a", 3), stdout))).toContain("/seed/");
    expect(() => patched(live("a", 4), stdout)).toThrow();
    expect(() => patched(live("b", 3), stdout)).toThrow();
    expect((await put(yamlOf(vm), { os })).stderr).toContain("not saved from a cluster");
  },
);

test("an instance in JSON gets its token in the chassis serial, and --json has the patch", async () => {
  const vmi = instanceOf(
    virtualMachine(
      { cloudInitConfigDrive: { networkData: '{"links": "unreadable"}' } },
      { name: "web.example.com", accessCredentials: [keysFrom("team", "configDrive")] },
    ),
  );
  const key = ed25519Key();
  const { stdout, stderr, record } = await put(
    JSON.stringify(listOf(vmi, secret("team", { key }))),
    {
      delivery: "token",
      flags: ["--json", "--network-config", "network"],
    },
  );
  expect(record).toMatchObject({
    hostname: "web",
    sshKeys: [key],
    networkConfig: { content: NETWORK },
  });
  const { token, kubevirt } = JSON.parse(stdout);
  expect(patched(vmi, JSON.stringify(kubevirt.patch)).spec).toMatchObject({
    accessCredentials: [],
    domain: { chassis: { serial: token } },
  });
  expect(stderr).toMatch(/chassis_serial.*cannot change/s);
});

test("the id chooses among several VMs; an update prints no patch, and a patched VM cannot empty its record", async () => {
  const vm = noCloud(undefined, { name: "db" });
  const first = await put(yamlOf(noCloud(), vm), { id: "db" });
  expect(first.record.hostname).toBe("db");
  const update = await put(yamlOf(noCloud({ userData: "new" })), {
    id: "db",
    verb: "update",
  });
  expect(update).toMatchObject({
    code: 0,
    stdout: "",
    stderr: expect.stringContaining("keeps its token"),
  });
  const again = await put(yamlOf(patched(vm, first.stdout)), { id: "db", flags: ["--replace"] });
  expect(again).toMatchObject({ code: 1, stderr: expect.stringContaining("would empty") });
  expect(again.record.userData.content).toBe(toBase64("new"));
  expect((await put(yamlOf(virtualMachine()))).stdout).toContain("ds=nocloud-net");
});

test("rebuild gives a patched VM its new seed URL, and keeps the record", async () => {
  const first = await put(yamlOf(noCloud()), { id: "again", flags: ["--hostname", "chosen"] });
  const vm = patched(noCloud(), first.stdout);
  const { stdout, record } = await put(yamlOf(vm), { id: "again", verb: "rebuild" });
  const [old, renewed] = [vm, patched(vm, stdout)].map(
    (it) => `${it.spec.template.spec.domain.firmware.serial.split(";s=")[1]}user-data`,
  );
  expect([(await broker.request(old)).status, await broker.text(renewed)]).toEqual([
    404,
    USER_DATA,
  ]);
  expect(record.hostname).toBe("chosen");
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

test("a Secret that is attached as a seed disk gets a warning", async () => {
  const vm = virtualMachine({ secret: { secretName: "seed", volumeLabel: "CIDATA" } });
  expect((await put(yamlOf(vm))).stderr).toContain("the volume init is a seed disk too");
});

const CONFIG = ignition();
const stub = { userData: expect.stringMatching(/"replace":.*\/seed\/.*\/ignition"/) };

test.each([
  [
    "cloudInitConfigDrive",
    { secretRef: { name: "ign" } },
    { networkData: '{"links": "untranslatable"}' },
  ],
  [
    "cloudInitNoCloud",
    { userDataBase64: toBase64(CONFIG) },
    { networkDataSecretRef: { name: "not-given" } },
  ],
])(
  "an Ignition VM's network data stays on its %s, and out of the record",
  async (kind, user, network) => {
    const vm = virtualMachine({ [kind]: { ...user, ...network } });
    const { stdout, stderr, record } = await put(yamlOf(vm, secret("ign", { userdata: CONFIG })), {
      os: "flatcar",
    });
    expect(patched(vm, stdout)).toEqual(virtualMachine({ [kind]: { ...stub, ...network } }));
    expect([record.networkConfig, record.userData.content]).toEqual([undefined, toBase64(CONFIG)]);
    expect(stderr.includes("Ignition 2.24")).toBe(kind === "cloudInitNoCloud");
    expect(stderr).not.toMatch(/Warning|DHCP/);
    vm.spec.template.spec.volumes.shift();
    expect(() => patched(vm, stdout)).toThrow();
  },
);

test("an Ignition VM's new drive never becomes its first disk", async () => {
  const disksAfter = async (vm) => {
    const { volumes, domain } = patched(vm, (await put(yamlOf(vm), { os: "flatcar" })).stdout).spec
      .template.spec;
    expect(volumes.at(-1)).toEqual({ name: "bootseal-ignition", cloudInitConfigDrive: stub });
    return domain.devices.disks?.map(({ name }) => name);
  };
  expect(await disksAfter(virtualMachine())).toEqual(["data", "root", "bootseal-ignition"]);
  expect(await disksAfter(virtualMachine(undefined, { domain: { devices: {} } }))).toBeUndefined();
});

test.each([
  ["its config", noCloud({ secretRef: { name: "ign" } }), []],
  ["its annotation", virtualMachine(undefined, { annotation: CONFIG }), []],
  ["--provisioner", virtualMachine(), ["--provisioner", "ignition"]],
])("where the OS does not say so, %s shows that a VM has Ignition", async (_, vm, flags) => {
  const { stdout } = await put(yamlOf(vm, secret("ign", { userdata: `\n${CONFIG}` })), { flags });
  expect(stdout).toContain("cloudInitConfigDrive");
  expect(stdout).not.toContain("ds=nocloud");
});

test.each([
  ['{"role":"web"}', "ds=nocloud"],
  ['{"storage":{"disks":[]},"ignition":"off"}', "ds=nocloud"],
  [
    '\ufeff{\r\n "passwd": {},\r\n "ignition": {\r\n "version": "3.0.0" } }',
    "cloudInitConfigDrive",
  ],
])("JSON user-data %j gets the patch with %s", async (userData, mark) => {
  const { stdout, record } = await put(yamlOf(noCloud({ userData })), { os: "ubuntu" });
  expect([stdout, record.userData.content]).toEqual([
    expect.stringContaining(mark),
    toBase64(userData),
  ]);
});

test("an s390x VM gets no patch that rests on a serial", async () => {
  const vm = yamlOf(noCloud({ userData: CONFIG }, { architecture: "s390x" }));
  for (const options of [{ delivery: "token" }, { flags: ["--provisioner", "cloud-init"] }]) {
    expect(await put(vm, options)).toMatchObject({
      stdout: "",
      stderr: expect.stringContaining("No patch: an s390x guest"),
    });
  }
  expect((await put(vm)).stdout).toContain("cloudInitConfigDrive");
});

test.each(["seed-url", "token"])(
  "what the patch gave an Ignition VM with %s delivery never becomes its user-data",
  async (delivery) => {
    const vm = noCloud({ userData: CONFIG }, { annotation: CONFIG });
    const options = { id: `core-${delivery}`, os: "flatcar", delivery };
    const after = yamlOf(patched(vm, (await put(yamlOf(vm), options)).stdout));
    expect(await put(after, options)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("would empty"),
      record: { userData: { content: toBase64(CONFIG) } },
    });
    const { stdout, record } = await put(after, { delivery });
    expect([record.userData, stdout]).toEqual([undefined, expect.stringContaining("ignitiondata")]);
  },
);

test("a tenant's own pointer to another server is user-data, and one in the kernel arguments gets a warning", async () => {
  const source = "https://example.com/ignition";
  const userData = JSON.stringify({
    ignition: { version: "3.0.0", config: { replace: { source } } },
  });
  const firmware = { kernelBoot: { kernelArgs: `ignition.config.url=${source}` } };
  const { record, stderr } = await put(yamlOf(noCloud({ userData }, { domain: { firmware } })));
  expect(record.userData.content).toBe(toBase64(userData));
  expect(stderr).toContain("kernelArgs name an Ignition config");
});

test("a VM whose provisioner fetches no seed keeps its disk, unless its image has cloud-init", async () => {
  expect(await put(yamlOf(noCloud()), { os: "freebsd" })).toMatchObject({
    code: 0,
    stdout: "",
    stderr: expect.stringContaining("No patch: nuageinit"),
  });
  const { stdout } = await put(yamlOf(noCloud()), {
    os: "freebsd",
    flags: ["--provisioner", "cloud-init"],
  });
  expect(stdout).toContain("ds=nocloud-net");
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
  ["two Ignition configs", yamlOf(noCloud(undefined, { annotation: CONFIG })), "different configs"],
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
