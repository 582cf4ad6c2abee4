import { failed, quoted } from "../../../shared/errors.ts";
import { resultFiles } from "../../guest/boot/ignition.ts";
import { parseOsRelease } from "../../guest/os-release.ts";
import type { Settings } from "../../guest/settings.ts";
import { glueFile, type ImageFiles } from "./glue.ts";
import type { ImageRoot } from "./root.ts";

const DRACUT_MODULES = "/usr/lib/dracut/modules.d";
// Where the agent supplies the tenant's config, these drop-ins stop other units in the initramfs
// from taking a config or kernel arguments from the VM's host.
const AGAINST_HOST_INPUT = ["one-folder.conf", "default-kargs.conf", "skip.conf"];

/** dracut's configuration is read as shell, so a path in it has only these characters. */
export const PLAIN_PATH = /^\/[\w./@+:-]+$/;

/**
 * Returns the dracut module that runs the agent before Ignition, and the module's settings. The
 * initramfs also gets the image's files at `paths`.
 */
export async function dracutGlue(
  root: ImageRoot,
  { mode }: Settings,
  paths: string[],
): Promise<ImageFiles> {
  if (await isFlatcar(root)) {
    throw failed(
      `${root.folder} is Flatcar, which cannot verify: its initramfs omits dracut's network module, and runs ` +
        "Ignition before the agent could start. Use unverified Ignition there, with ignition.config.url",
    );
  }
  if (!(await hasIgnition(root))) {
    throw failed(`${root.folder} has no dracut module for Ignition; install it first`);
  }
  const names = [
    "module-setup.sh",
    "need-network.sh",
    "fetch-offline.conf",
    "no-shell.conf",
    "require-files.sh",
    "bootseal-ignition.service",
    ...(mode === "datasource" ? AGAINST_HOST_INPUT : []),
  ];
  const odd = paths.find((path) => !PLAIN_PATH.test(path));
  if (odd) throw failed(`dracut cannot be given the path ${quoted(odd)}; rename it`);
  const items = paths.length > 0 ? `install_items+=" ${paths.join(" ")} "\n` : "";

  return {
    "/etc/dracut.conf.d/50-bootseal.conf": `add_dracutmodules+=" bootseal "\n${items}`,
    "/etc/bootseal/ignition.env": `RESULT_FILES=${resultFiles(mode).join(" ")}\n`,
    ...moduleFiles(names),
  };
}

/** Returns the further files that make the dracut module run `bootseal-guest azure`. */
export function azureGlue(disc: string, args: string[]): ImageFiles {
  return {
    "/etc/bootseal/azure.env": `AZURE_DISC=${disc}\nAZURE_ARGS=${args.join(" ")}\n`,
    ...moduleFiles(["bootseal-azure.service", "azure.sh", ...AGAINST_HOST_INPUT]),
  };
}

/** Returns these files of the glue, by their paths in the dracut module. */
export function moduleFiles(names: string[]): ImageFiles {
  return Object.fromEntries(
    names.map((name) => [`${DRACUT_MODULES}/50bootseal/${name}`, glueFile(`dracut/${name}`)]),
  );
}

/**
 * Flatcar always has Ignition, even where its root lacks the dracut modules that built its
 * initramfs.
 */
export async function hasIgnition(root: ImageRoot): Promise<boolean> {
  return (
    (await root.list(DRACUT_MODULES)).some((name) => /^\d+ignition$/.test(name)) || isFlatcar(root)
  );
}

/**
 * A system derived from Flatcar may have its own ID in os-release, but it keeps Flatcar's dracut
 * modules.
 */
async function isFlatcar(root: ImageRoot): Promise<boolean> {
  const osRelease =
    (await root.read("/etc/os-release")) ?? (await root.read("/usr/lib/os-release")) ?? "";
  return (
    parseOsRelease(osRelease.toString()).get("ID") === "flatcar" ||
    (await root.list(DRACUT_MODULES)).some((name) => /^\d+flatcar-/.test(name))
  );
}
