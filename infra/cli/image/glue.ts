import { readFile } from "node:fs/promises";
import { BootsealError } from "../../../shared/errors.ts";
import type { Settings } from "../../guest/settings.ts";
import { packageFile } from "../../package-files.ts";
import type { ImageFile, ImageRoot } from "./root.ts";

export const PROVISIONERS = ["cloud-init", "ignition"] as const;
export type Provisioner = (typeof PROVISIONERS)[number];

/** By their paths in the guest. */
export type ImageFiles = Record<string, ImageFile>;

export const DS_IDENTIFY = "/etc/cloud/ds-identify.cfg";
const DRACUT_MODULES = "/usr/lib/dracut/modules.d";

export async function glueFile(name: string): Promise<ImageFile> {
  const content = await readFile(packageFile(`infra/guest/glue/${name}`), "utf8");
  return { content, mode: content.startsWith("#!") ? 0o755 : 0o644 };
}

export async function findProvisioner(root: ImageRoot): Promise<Provisioner> {
  const hasCloudInit = (await findPythonFolder(root)) !== undefined;
  if (hasCloudInit !== (await hasIgnition(root))) return hasCloudInit ? "cloud-init" : "ignition";
  if (hasCloudInit)
    throw new BootsealError("usage", "the image has cloud-init and Ignition; give --provisioner");
  throw new BootsealError(
    "failed",
    `${root.folder} has neither cloud-init nor Ignition's dracut module; install one`,
  );
}

export async function cloudInitGlue(root: ImageRoot, { mode }: Settings): Promise<ImageFiles> {
  const python = await findPythonFolder(root);
  if (!python) throw new BootsealError("failed", `${root.folder} has no cloud-init; install it first`);
  const ours = `${python}/bootseal_cloud_init`;
  const files: ImageFiles = {
    [`${ours}/__init__.py`]: await glueFile("cloud-init/__init__.py"),
    // The drop-in that sorts last wins.
    "/etc/cloud/cloud.cfg.d/zz-bootseal.cfg": await glueFile(`cloud-init/${mode}.cfg`),
  };
  if (mode === "datasource") {
    files[`${ours}/DataSourceBootseal.py`] = await glueFile("cloud-init/DataSourceBootseal.py");
    files[DS_IDENTIFY] = await glueFile("cloud-init/ds-identify.cfg");
    return files;
  }
  const beside = await glueFile("cloud-init/beside.py");
  for (const name of await root.list(`${python}/cloudinit/sources`)) {
    if (/^DataSource\w+\.py$/.test(name)) files[`${ours}/${name}`] = beside;
  }
  return files;
}

export async function dracutGlue(root: ImageRoot, { attestationCommand }: Settings): Promise<ImageFiles> {
  if (!(await hasIgnition(root))) {
    throw new BootsealError("failed", `${root.folder} has no dracut module for Ignition; install it first`);
  }
  const names = [
    "module-setup.sh",
    "need-network.sh",
    "fetch-offline.conf",
    "no-shell.conf",
    "bootseal-ignition.service",
  ];
  const programs = attestationCommand ? `install_items+=" ${attestationCommand} "\n` : "";
  const content = `add_dracutmodules+=" bootseal "\n${programs}`;
  return { "/etc/dracut.conf.d/50-bootseal.conf": { content, mode: 0o644 }, ...(await moduleFiles(names)) };
}

/** Has the dracut module run `bootseal-guest azure` with these arguments too. */
export async function azureGlue(disc: string, args: string[]): Promise<ImageFiles> {
  return {
    "/etc/bootseal/azure.env": { content: `AZURE_DISC=${disc}\nAZURE_ARGS=${args.join(" ")}\n`, mode: 0o644 },
    ...(await moduleFiles(["bootseal-azure.service", "azure.sh"])),
  };
}

async function moduleFiles(names: string[]): Promise<ImageFiles> {
  const files: ImageFiles = {};
  for (const name of names) files[`${DRACUT_MODULES}/50bootseal/${name}`] = await glueFile(`dracut/${name}`);
  return files;
}

async function hasIgnition(root: ImageRoot): Promise<boolean> {
  return (await root.list(DRACUT_MODULES)).some((name) => /^\d+ignition$/.test(name));
}

/** The folder on Python's path that holds cloud-init. */
async function findPythonFolder(root: ImageRoot): Promise<string | undefined> {
  for (const lib of ["/usr/lib", "/usr/lib64", "/usr/local/lib"]) {
    for (const python of (await root.list(lib)).filter((name) => name.startsWith("python3"))) {
      for (const packages of ["dist-packages", "site-packages"]) {
        const folder = `${lib}/${python}/${packages}`;
        if (await root.exists(`${folder}/cloudinit/sources/__init__.py`)) return folder;
      }
    }
  }
  return undefined;
}
