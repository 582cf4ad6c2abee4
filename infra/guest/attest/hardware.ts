import { openSync, readSync, writeSync } from "node:fs";
import { BootsealError, messageOf } from "../../../shared/errors.ts";
import { Tpm } from "./tpm.ts";

const TPM_DEVICE = "/dev/tpmrm0";
const RESPONSE_BYTES = 4096;

/** Where a guest gets its evidence. */
export interface Hardware {
  tpm: Tpm;
  /** The file that has the firmware's event log. */
  eventLog: string;
  /** The folder of configfs-tsm, in which the kernel makes a processor's reports. */
  reports: string;
  /** The origin of Azure's Instance Metadata Service. */
  imds: string;
}

/** Nothing is opened until it is used. */
export function thisMachine(): Hardware {
  // The device stays open, because the kernel unloads a process's keys when it closes.
  let device = -1;
  return {
    tpm: new Tpm(async (command) => {
      if (device < 0) device = openTpm();
      writeSync(device, command, 0, command.length);
      const response = Buffer.alloc(RESPONSE_BYTES);
      return response.subarray(0, readSync(device, response, 0, RESPONSE_BYTES, null));
    }),
    eventLog: "/sys/kernel/security/tpm0/binary_bios_measurements",
    reports: "/sys/kernel/config/tsm/report",
    imds: "http://169.254.169.254",
  };
}

function openTpm(): number {
  try {
    return openSync(TPM_DEVICE, "r+");
  } catch (error) {
    // This is tried again, since early in a boot the driver may still be on its way.
    throw new BootsealError("unreachable", `cannot open the TPM: ${messageOf(error)}`);
  }
}
