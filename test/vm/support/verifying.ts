import { rootCertificates } from "node:tls";
import { expect } from "vitest";
import { startBroker } from "../../support/broker.ts";
import { writeFiles } from "../../support/files.ts";
import { installGuest } from "../../support/guest-image.ts";
import { createCertificate, startProxy } from "../../support/guest-proxy.ts";
import { outputOf } from "../../support/process.ts";
import { deriveImage, type Image } from "./image.ts";
import { boot, HOST_ADDRESS, type Machine, type MachineOptions } from "./machine.ts";
import { generateSshKey, type SshKey } from "./ssh.ts";

/** A busy host emulates several times more slowly than an idle one. */
export const BOOT_MS = 900_000;

const SYNC_WAIT = { timeout: BOOT_MS / 3, interval: 3000 };
const BROKER_NAME = "boot.example.test";

/**
 * A broker behind a TLS proxy, and a copy of `base` in which install-guest has been run. The guest
 * finds the broker by name, and trusts it through the image's own CA store.
 */
export async function startPlatform(
  base: Image,
  installArgs: string[],
  finish = async (_root: string) => {},
) {
  const broker = await startBroker();
  const certificate = await createCertificate(BROKER_NAME);
  const proxy = await startProxy(broker, certificate);
  const stop = () => Promise.all([proxy.stop(), broker.stop()]);
  const image = await deriveImage(base, async (root) => {
    // With no host key sshd fails, and under emulation too slowly ever to reach systemd's limit on
    // restarts.
    await writeFiles(root, {
      "/etc/systemd/system/ssh.service.d/test.conf": "[Service]\nRestart=no\n",
      "/etc/hosts": `127.0.0.1 localhost\n${HOST_ADDRESS} ${BROKER_NAME}\n`,
      "/etc/dracut.conf.d/hosts.conf": 'install_items+=" /etc/hosts "\n',
      "/etc/ssl/certs/ca-certificates.crt": [...rootCertificates, certificate.cert].join("\n"),
    });
    await installGuest(root, `https://${BROKER_NAME}`, broker.keys, installArgs);
    await finish(root);
  }).catch(async (error) => {
    await stop();
    throw error;
  });
  return {
    broker,
    proxy,
    image,
    boot: (options: MachineOptions) =>
      boot({
        ...options,
        forwards: { 443: proxy.port, ...options.forwards },
        kernelArgs: ["systemd.import_credentials=no", ...(options.kernelArgs ?? [])],
      }),
    stop,
  };
}

export async function rebuildInitramfs(root: string): Promise<void> {
  const dracut =
    'mount -t proc proc "$1/proc"; env -i PATH=/usr/sbin:/usr/bin chroot "$1" dracut --force --regenerate-all';
  await outputOf(["unshare", "--mount", "--pid", "--fork", "sh", "-ec", dracut, "-", root], {
    timeoutMs: 600_000,
  });
}

export const oemString = (name: string, value: string) => `type=11,value=bootseal.${name}=${value}`;

export async function outputIn(vm: Machine, command: string): Promise<string> {
  const { stdout, stderr } = await vm.run(command, BOOT_MS);
  return (stdout + stderr).trim();
}

export const asNobody = (command: string) =>
  `setpriv --reuid=nobody --regid=nogroup --clear-groups ${command}`;

export const hostKeyOf = (vm: Machine) =>
  outputIn(vm, "cut -d ' ' -f 1,2 /etc/ssh/ssh_host_ed25519_key.pub");

export async function statusOf(vm: Machine) {
  return JSON.parse(await outputIn(vm, asNobody("bootseal-guest status --json")));
}

/** Replaces the record's key through the API, and waits for the guest's own timer to follow. */
export async function expectKeyReplaced(
  vm: Machine,
  broker,
  id: string,
  user: string,
  earlier: SshKey,
): Promise<void> {
  const login = (key: SshKey) => vm.ssh(user, key, "true");
  const first = await login(earlier);
  const log = await outputIn(vm, "journalctl --lines=20 --unit=ssh --unit=bootseal-sync");
  expect(first.code, first.stderr + log).toBe(0);
  const added = await generateSshKey("added");
  await broker.api("PATCH", `/v1/instances/${id}`, { sshKeys: [added.publicKey] });
  await expect.poll(() => login(added), SYNC_WAIT).toMatchObject({ code: 0 });
  await expectLoginEnded(vm, user, earlier);
}

/** Waits until sshd refuses this key for this user. */
export async function expectLoginEnded(vm: Machine, user: string, key: SshKey): Promise<void> {
  const denied = { code: 255, stderr: expect.stringContaining("Permission denied") };
  await expect.poll(() => vm.ssh(user, key, "true"), SYNC_WAIT).toMatchObject(denied);
}
