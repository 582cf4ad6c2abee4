import { failed } from "../../../shared/errors.ts";
import type { Settings } from "../../guest/settings.ts";
import { glueFile, type ImageFiles } from "./glue.ts";
import type { ImageRoot } from "./root.ts";

export const DS_IDENTIFY = "/etc/cloud/ds-identify.cfg";

/** Returns the files that make the image's cloud-init call the agent. */
export async function cloudInitGlue(root: ImageRoot, { mode }: Settings): Promise<ImageFiles> {
  const python = await findPythonFolder(root);
  if (!python) throw failed(`${root.folder} has no cloud-init; install it first`);
  const ours = `${python}/bootseal_cloud_init`;
  const files: ImageFiles = {
    [`${ours}/__init__.py`]: glueFile("cloud-init/__init__.py"),
    // cloud-init lets the drop-in whose name sorts last override the others.
    "/etc/cloud/cloud.cfg.d/zz-bootseal.cfg": glueFile(`cloud-init/${mode}.cfg`),
  };
  if (mode === "datasource") {
    files[`${ours}/DataSourceBootseal.py`] = glueFile("cloud-init/DataSourceBootseal.py");
    files[`${ours}/sync.py`] = glueFile("cloud-init/sync.py");
    files[DS_IDENTIFY] = glueFile("cloud-init/ds-identify.cfg");
    return files;
  }
  for (const name of await root.list(`${python}/cloudinit/sources`)) {
    if (/^DataSource\w+\.py$/.test(name))
      files[`${ours}/${name}`] = glueFile("cloud-init/beside.py");
  }
  return files;
}

/** Returns the folder on the image's Python path that holds cloud-init, if there is one. */
export async function findPythonFolder(root: ImageRoot): Promise<string | undefined> {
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
