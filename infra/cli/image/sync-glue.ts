import { failed } from "../../../shared/errors.ts";
import type { Settings } from "../../guest/settings.ts";
import { glueFile, type ImageFiles, UNITS } from "./glue.ts";
import type { ImageRoot } from "./root.ts";

/** Returns the units that run `bootseal-guest sync`, if the image turns it on. */
export async function syncGlue(root: ImageRoot, { syncEvery }: Settings): Promise<ImageFiles> {
  if (syncEvery === undefined) return {};
  if (
    !(await root.exists("/usr/lib/systemd/systemd")) &&
    !(await root.exists("/lib/systemd/systemd"))
  )
    throw failed(`--sync-every installs a systemd timer, and ${root.folder} has no systemd`);
  const timer = glueFile("systemd/bootseal-sync.timer").toString();
  return {
    [`${UNITS}/bootseal-sync.service`]: glueFile("systemd/bootseal-sync.service"),
    [`${UNITS}/bootseal-sync.timer`]: `${timer}OnUnitActiveSec=${syncEvery}\n`,
    // A drop-in enables the timer whatever the image's presets say.
    [`${UNITS}/timers.target.d/bootseal.conf`]: glueFile("systemd/sync.conf"),
  };
}
