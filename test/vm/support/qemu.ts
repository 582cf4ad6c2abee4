import type { Disk } from "./disk.ts";
import { OVMF_CODE, OVMF_VARIABLES } from "./uefi.ts";

/** Where a guest finds the ports listed in `forwards`. */
export const HOST_ADDRESS = "10.0.2.100";

export interface MachineOptions {
  disk: Disk;
  /** The SMBIOS system serial, such as `ds=nocloud-net;s=http://10.0.2.100/seed/`. */
  serial?: string;
  uuid?: string;
  /** Whole `-smbios` values, such as `type=11,value=…`. A comma inside a field must be doubled. */
  smbios?: string[];
  /** Raw images or ISOs, attached read-only as /dev/vdb and onwards. */
  drives?: string[];
  kernelArgs?: string[];
  /**
   * Boots through OVMF from the EFI system partition in the folder `esp`, in place of the image's
   * kernel and `kernelArgs`. `tpm` is the control socket of a running swtpm.
   */
  measured?: { esp: string; tpm: string };
  /** From a port on HOST_ADDRESS to a port on the test's loopback. */
  forwards?: Record<number, number>;
}

interface Wiring {
  accelerator: "kvm" | "tcg";
  sshPort: number;
  agentSocket: string;
}

export const KERNEL_ARGS = [
  "root=/dev/vda",
  "rw",
  "console=ttyS0",
  "loglevel=4",
  "panic=-1",
  "systemd.log_color=0",
  // The rest only save time under emulation.
  "cryptomgr.notests",
  "fsck.mode=skip",
  "mitigations=off",
  "no_timer_check",
];

const quote = (field: string) => field.replaceAll(",", ",,");

function network(forwards: Record<number, number>, sshPort: number): string {
  // A `cmd:` target is started for each connection; a `tcp:` one would carry only the first.
  const toHost = Object.entries(forwards).map(
    ([from, to]) => `guestfwd=tcp:${HOST_ADDRESS}:${from}-cmd:socat - TCP:127.0.0.1:${to}`,
  );
  return [
    "user,id=net,restrict=on,ipv6=off",
    `hostfwd=tcp:127.0.0.1:${sshPort}-:22`,
    ...toHost,
  ].join(",");
}

function bootArguments({ disk, kernelArgs = [], measured }: MachineOptions): string[] {
  if (!measured) {
    const line = [...KERNEL_ARGS, ...kernelArgs].join(" ");
    return ["-kernel", disk.image.kernel, "-initrd", disk.image.initrd, "-append", line];
  }
  return [
    ["-drive", `if=pflash,format=raw,readonly=on,file=${OVMF_CODE}`],
    ["-drive", `if=pflash,format=raw,snapshot=on,file=${OVMF_VARIABLES}`],
    ["-drive", `if=virtio,format=raw,readonly=on,file=fat:${quote(measured.esp)}`],
    ["-chardev", `socket,id=tpm,path=${quote(measured.tpm)}`],
    ["-tpmdev", "emulator,id=tpm,chardev=tpm", "-device", "tpm-tis,tpmdev=tpm"],
  ].flat();
}

export function qemuArguments(options: MachineOptions, wiring: Wiring): string[] {
  const { disk, serial, uuid, smbios = [], drives = [], forwards = {} } = options;
  return [
    ["-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio"],
    ["-machine", "q35,sata=off,smbus=off", "-m", "1024", "-accel", wiring.accelerator],
    wiring.accelerator === "kvm" ? ["-cpu", "host"] : [],
    ["-netdev", network(forwards, wiring.sshPort), "-device", "virtio-net-pci,netdev=net,romfile="],
    ["-device", "virtio-rng-pci", "-device", "virtio-serial-pci"],
    ["-chardev", `socket,id=agent,path=${quote(wiring.agentSocket)}`],
    ["-device", "virtserialport,chardev=agent,name=test.agent"],
    ["-drive", `file=${quote(disk.path)},if=virtio,format=qcow2,cache=unsafe`],
    drives.flatMap((path) => ["-drive", `file=${quote(path)},if=virtio,format=raw,readonly=on`]),
    bootArguments(options),
    serial === undefined ? [] : ["-smbios", `type=1,serial=${quote(serial)}`],
    smbios.flatMap((table) => ["-smbios", table]),
    uuid === undefined ? [] : ["-uuid", uuid],
  ].flat();
}
