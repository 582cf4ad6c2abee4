import { folderOf } from "./catalog.ts";
import { virtualMachine } from "./kubevirt.ts";

export const USER_DATA = "#cloud-config\r\npassword: hunter2 é😀\n\n";
export const NETWORK = "version: 2\nethernets: { eth0: { dhcp4: true } }\n";
export const noCloud = (source = { userData: USER_DATA }, fields = {}) =>
  virtualMachine({ cloudInitNoCloud: source }, fields);

/** Returns a function that imports manifests, and adds the stored record to the CLI's result. */
export const importerFor =
  (broker) =>
  async (contents, options = {}) => {
    const { id = crypto.randomUUID(), verb = "put", flags = [] } = options;
    const { delivery = "seed-url", os = "debian" } = options;
    const files = Object.fromEntries([contents].flat().map((it, index) => [`${index}.yaml`, it]));
    const words = `instance ${verb} ${id} --delivery ${delivery} --os ${os} --kubevirt`.split(" ");
    const result = await broker.cli([...words, ...Object.keys(files), ...flags], {
      cwd: await folderOf({ ...files, network: NETWORK }),
    });
    const { status, body } = await broker.api("GET", `/v1/instances/${id}?secrets=true`);
    return { ...result, record: status === 200 ? body : undefined };
  };
