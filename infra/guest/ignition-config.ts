import { ignitionConfig } from "../../shared/provisioners/ignition/config.ts";

/**
 * An Ignition config that stops Afterburn, the cloud agent of CoreOS and Flatcar, from taking SSH
 * keys from the VM's host. It gives Afterburn's unit a condition that never holds. Masking the unit
 * would fail multi-user.target, which requires it.
 */
export const NO_AFTERBURN_KEYS = ignitionConfig({
  systemd: {
    units: [
      {
        name: "afterburn-sshkeys@.service",
        dropins: [{ name: "zz-bootseal.conf", contents: "[Unit]\nConditionPathExists=!/\n" }],
      },
    ],
  },
});
