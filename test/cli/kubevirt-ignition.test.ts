import { expect, test } from "vitest";
import { toBase64 } from "../../shared/base64.ts";
import { ignition, marked } from "../support/catalog.ts";
import { brokerForFile } from "../support/file-broker.ts";
import { patched, secret, virtualMachine, yamlOf } from "../support/kubevirt.ts";
import { importerFor, noCloud } from "../support/kubevirt-import.ts";

const broker = await brokerForFile(marked("platform"));
const put = importerFor(broker);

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
