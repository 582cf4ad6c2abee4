import { cloudInit } from "./cloud-init/provisioner.ts";
import { ignition } from "./ignition/provisioner.ts";
import type { Provisioner } from "./provisioner.ts";

/** If two recognise a file, the later one takes it. So a name in .ign outranks any first line. */
export const PROVISIONERS: Provisioner[] = [cloudInit, ignition];
