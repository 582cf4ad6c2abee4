import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { toBase64 } from "../../shared/base64.ts";
import { marked } from "../support/catalog.ts";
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
import { importerFor, NETWORK, noCloud, USER_DATA } from "../support/kubevirt-import.ts";
import { refused } from "../support/refusal.ts";
import { ed25519Key } from "../support/ssh-keys.ts";

const broker = await brokerForFile(marked("platform"));
const put = importerFor(broker);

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
  expect(again).toMatchObject(refused("would empty"));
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

test("a Secret that is attached as a seed disk gets a warning", async () => {
  const vm = virtualMachine({ secret: { secretName: "seed", volumeLabel: "CIDATA" } });
  expect((await put(yamlOf(vm))).stderr).toContain("the volume init is a seed disk too");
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
