import { copyFile, readFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { requireLoopbackOnly } from "../guests/support/loopback.ts";
import { folderOf } from "../support/catalog.ts";
import { codeBlock } from "../support/docs.ts";
import { CLI, run, start } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";
import { chooseAccelerator } from "./support/accelerator.ts";
import { createDisk } from "./support/disk.ts";
import { holdGuidePorts } from "./support/guide-ports.ts";
import { baseImage } from "./support/image.ts";
import { KERNEL_ARGS } from "./support/qemu.ts";

const block = (marker) => ["bash", "-ec", codeBlock("docs/instances.md", marker)];
const wrapper = (command) => ({ content: `#!/bin/sh\nexec ${command} "$@"\n`, mode: 0o755 });

// This waits outside the test, so that it does not use up the test's time.
const ports = await holdGuidePorts();
afterAll(() => ports.stop());

test("the guide from register to ssh works as written on Debian 12, with no error from the starter", async () => {
  // The guide does not restrict its guest's network, so the test itself must have only loopback.
  await requireLoopbackOnly();
  const image = await baseImage("bookworm");
  const cwd = await scratchFolder("guide");
  await copyFile((await createDisk(image)).path, join(cwd, "debian.qcow2"));
  // The test image has no boot loader, so QEMU is also given its kernel.
  const kernel = `-kernel ${image.kernel} -initrd ${image.initrd} -append "${KERNEL_ARGS.join(" ")}"`;
  const programs = await folderOf({
    bootseal: wrapper(CLI.join(" ")),
    "qemu-system-x86_64": wrapper(`/usr/bin/qemu-system-x86_64 ${kernel}`),
  });
  const env = {
    PATH: `${programs}:${process.env.PATH}`,
    ACCEL: await chooseAccelerator(image.kernel),
  };

  await using _broker = await start(block("bootseal serve"), /127\.0\.0\.1:8080/, { cwd, env });
  for (const marker of ["instance put web-1", "-daemonize"])
    expect(await run(block(marker), { cwd, env })).toMatchObject({ code: 0 });
  const pid = Number(await readFile(join(cwd, "vm.pid"), "utf8"));
  onTestFinished(() => void process.kill(pid, "SIGKILL"));

  const logIn = async () => {
    const result = await run(block("accept-new"), { cwd, env, timeoutMs: 600_000 });
    if (!result.stdout) throw new Error(result.stderr);
    return result;
  };
  const { code, stdout } = await vi.waitFor(logIn, { timeout: 900_000, interval: 3000 });
  expect([code, stdout.replace(/^\.*\n/, "")]).toEqual([
    0,
    "status: done\nweb-1\n/etc/udev/rules.d/66-platform-disks.rules\n/hello\n",
  ]);
});
