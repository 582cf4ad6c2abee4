import { expect, test } from "vitest";
import { renderIdentity } from "../../shared/provisioners/cloud-init/identity.ts";
import { script, writeFiles } from "../support/files.ts";
import { run } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";

const MOUNT = "mount -o nodev,nosuid disk-part1 mnt\n";
const { files } = renderIdentity({ resourceDisk: { device: "disk", mountPoint: "mnt" } });
const boothook = files.find(({ name }) => name === "resource-disk");

test.each([
  ["ntfs", "Temporary Storage", `mkfs.ext4 -q -F -L resource disk-part1\n${MOUNT}`],
  ["ext4", "resource", MOUNT],
  ["ntfs", "Backups", ""],
  ["xfs", "", ""],
  ["", "", ""],
])(
  "a %j volume labelled %j is formatted only if it is Azure's own",
  async (TYPE, LABEL, commands) => {
    const cwd = await scratchFolder("resource-disk");
    const echo = script('echo "$(basename "$0") $*"');
    await writeFiles(cwd, {
      hook: boothook.content,
      udevadm: script("true"),
      mountpoint: script("false"),
      blkid: script('printenv "$5"'),
      "mkfs.ext4": echo,
      mount: echo,
    });
    const env = { PATH: `${cwd}:${process.env.PATH}`, TYPE, LABEL };
    expect(await run(["sh", "hook"], { cwd, env })).toMatchObject({ code: 0, stdout: commands });
  },
);
