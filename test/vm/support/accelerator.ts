import { run } from "../../support/process.ts";

let probe: Promise<boolean> | undefined;

// Inside another VM, /dev/kvm can exist and yet fail or hang. So boot a kernel with no disk, and
// see whether it promptly gets as far as missing its root.
async function kvmWorks(kernel: string): Promise<boolean> {
  const { stdout } = await run(
    [
      ["timeout", "--signal=KILL", "5"],
      ["qemu-system-x86_64", "-accel", "kvm", "-cpu", "host", "-m", "256"],
      ["-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio"],
      ["-kernel", kernel, "-append", "console=ttyS0 quiet panic=-1"],
    ].flat(),
  );
  return stdout.includes("Unable to mount root fs");
}

/** VM_ACCELERATOR=kvm or tcg skips the probe. */
export async function chooseAccelerator(kernel: string): Promise<"kvm" | "tcg"> {
  const forced = process.env.VM_ACCELERATOR;
  if (forced === "kvm" || forced === "tcg") return forced;
  probe ??= kvmWorks(kernel);
  return (await probe) ? "kvm" : "tcg";
}
