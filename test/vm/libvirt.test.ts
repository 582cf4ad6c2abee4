import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { requireLoopbackOnly } from "../guests/support/loopback.ts";
import { folderOf, stepsOf } from "../support/catalog.ts";
import { codeBlock } from "../support/docs.ts";
import { brokerForFile } from "../support/file-broker.ts";
import { CLI, outputOf } from "../support/process.ts";
import { freePort } from "../support/server.ts";
import { chooseAccelerator } from "./support/accelerator.ts";
import { createDisk } from "./support/disk.ts";
import { baseImage } from "./support/image.ts";
import { HOST_ADDRESS, KERNEL_ARGS, qemuArguments } from "./support/qemu.ts";
import { generateSshKey, runOverSsh } from "./support/ssh.ts";
import { BOOT_MS } from "./support/verifying.ts";

const block = (marker) => codeBlock("docs/hypervisors.md", marker);

await requireLoopbackOnly();
const broker = await brokerForFile(
  { "a/layer.yaml": "", "a/a.yaml": stepsOf("platform") },
  { settings: { BOOTSEAL_PUBLIC_URL: `http://${HOST_ADDRESS}` } },
);
const key = await generateSshKey();
const cwd = await folderOf({
  bootseal: { content: `#!/bin/sh\nexec ${CLI.join(" ")} "$@"\n`, mode: 0o755 },
  "key.pub": key.publicKey,
  // By default QEMU would log to a daemon, and could not start the program that forwards a port.
  "libvirt/etc/qemu.conf": 'stdio_handler = "file"\nseccomp_sandbox = 0\n',
});
const env = { ...broker.env, HOME: cwd, PATH: `${cwd}:${process.env.PATH}` };

const prepare = ["SEED_URL=$(", "%signition", "instance put app-1", "seed-disk db-1"].map(block);
const script = `${prepare.join("")}printf %s "$SEED_URL" >url`;
await outputOf(["bash", "-eo", "pipefail", "-c", script], { cwd, env });
const read = (name) => readFile(join(cwd, name), "utf8");
const seedUrl = await read("url");
const xml = (marker) =>
  block(marker).replace("SEED_URL", seedUrl).replace("/var/lib/libvirt/images", cwd);

/**
 * The driver runs inside virsh, with no daemon. virsh sees itself as an ordinary user, so that it
 * sets up no control groups, devices or networks on the host.
 */
const virsh = (...args) =>
  outputOf(
    [
      ["unshare", "--map-user=65534", "--map-group=65534"],
      ["virsh", "--connect", `qemu:///embed?root=${cwd}/libvirt`, ...args],
    ].flat(),
    { cwd, env },
  );

async function writeDomain({ type = "qemu", os = "", devices = "", rest = "" }) {
  const domain = `<domain type="${type}">
    <name>guest</name>
    <memory unit="GiB">1</memory>
    <os><type arch="x86_64" machine="q35">hvm</type>${os}</os>
    <features><acpi/></features>
    <devices>${devices}</devices>
    ${rest}
  </domain>`;
  await writeFile(join(cwd, "domain.xml"), domain);
}

async function qemuCommand(parts) {
  await writeDomain(parts);
  await virsh("define", "--validate", "domain.xml");
  const command = await virsh("domxml-to-native", "qemu-argv", "--domain", "guest");
  await virsh("undefine", "guest");
  return command;
}

test("the serial reaches QEMU's arguments only with the guide's line in <os>", async () => {
  const rest = xml('name="serial"');
  expect(await qemuCommand({ rest, os: xml("<smbios mode") })).toContain(
    `type=1,serial=ds=nocloud-net;s=${seedUrl}`,
  );
  expect(await qemuCommand({ rest })).not.toContain(seedUrl);
});

test("the seed disk is attached read-only, and the two files put no token in QEMU's arguments", async () => {
  const rest = xml('"fwcfg"') + xml("<commandline");
  const command = await qemuCommand({ rest, devices: xml("<disk") });
  expect(command).toContain(`"filename":"${cwd}/seed.iso"`);
  expect(command).toContain('"read-only":true,"driver":"raw"');
  expect(command).toContain(`-fw_cfg name=opt/com.coreos/config,file=${cwd}/web-1.ign`);
  expect(command).toContain(`-smbios type=11,path=${cwd}/app-1.token`);
  expect(command).not.toMatch(/(?:web|app)-1\.[\w-]{43}/);
});

test("a guest that libvirt starts boots from its seed URL, and finds the config and the token", async () => {
  const image = await baseImage("bookworm");
  const disk = await createDisk(image);
  const accelerator = await chooseAccelerator(image.kernel);
  const sshPort = await freePort();
  // libvirt's own user network cannot be restricted, so the guest gets that of the other tests.
  const usual = qemuArguments(
    { disk, forwards: { 80: broker.port } },
    { accelerator, sshPort, agentSocket: "" },
  );
  const network = [
    ["-netdev", usual[usual.indexOf("-netdev") + 1]],
    ["-device", "virtio-net-pci,netdev=net,romfile=,addr=0x10"],
  ].flatMap((pair) => pair.map((value) => `<arg value="${value}"/>`));
  await writeDomain({
    type: accelerator === "kvm" ? "kvm" : "qemu",
    os: `${xml("<smbios mode")}<kernel>${image.kernel}</kernel><initrd>${image.initrd}</initrd>
      <cmdline>${KERNEL_ARGS.join(" ")}</cmdline>`,
    devices: `<disk type="file"><driver type="qcow2" cache="unsafe"/><source file="${disk.path}"/>
      <target dev="vda" bus="virtio"/></disk>
      <serial type="null"/>
      <!-- The image's boot waits for this port. -->
      <channel type="unix"><target type="virtio" name="test.agent"/><source mode="bind" path="${cwd}/agent"/></channel>
      <rng model="virtio"><backend model="random">/dev/urandom</backend></rng>`,
    rest: [
      xml('name="serial"'),
      xml('"fwcfg"'),
      xml("<commandline").replace("</commandline>", `${network.join("")}$&`),
    ].join(""),
  });
  await virsh("create", "--validate", "domain.xml");
  const pid = Number(await read("libvirt/run/qemu/guest.pid"));
  onTestFinished(() => void process.kill(pid, "SIGKILL"));

  const wait = await broker.cli(["instance", "wait", "web-1"], { timeoutMs: BOOT_MS });
  expect(wait.code, wait.stderr).toBe(0);
  const inGuest = async (command) => (await runOverSsh(sshPort, "debian", key, command)).stdout;
  expect(await inGuest("hostname; cat /var/tmp/ran")).toBe("web-1\nplatform\n");
  const config = "/sys/firmware/qemu_fw_cfg/by_name/opt/com.coreos/config/raw";
  expect(JSON.parse(await inGuest(`sudo cat ${config}`)).ignition.config).toEqual({
    replace: { source: `${seedUrl}ignition` },
  });
  const strings = (await inGuest("sudo cat /sys/firmware/dmi/tables/DMI")).split("\0");
  expect(strings).toContainEqual(expect.stringContaining(await read("app-1.token")));
});
