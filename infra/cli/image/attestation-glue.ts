import { usesTpm } from "../../guest/attest/close.ts";
import type { Settings } from "../../guest/settings.ts";
import { moduleFiles } from "./dracut-glue.ts";
import { glueFile, type ImageFiles, UNITS } from "./glue.ts";
import type { Provisioner } from "./provisioner.ts";

const UNIT = "bootseal-close-attestation.service";

/** Returns the unit that closes the TPM to attestation in every boot, if the guest attests with one. */
export function attestationGlue(settings: Settings, provisioner: Provisioner): ImageFiles {
  if (!usesTpm(settings)) return {};
  if (provisioner === "ignition") return moduleFiles(["bootseal-close.service"]);
  return {
    [`${UNITS}/${UNIT}`]: glueFile(`systemd/${UNIT}`),
    // A drop-in enables the unit whatever the image's presets say.
    [`${UNITS}/multi-user.target.d/bootseal.conf`]: glueFile("systemd/close-attestation.conf"),
  };
}
