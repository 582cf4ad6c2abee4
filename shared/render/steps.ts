import { type Layer, type LayerFile, pathOf } from "../catalog/catalog.ts";
import applyModule from "./apply-module.sh";
import { unspell } from "./scalar.ts";
import { isMap, toYaml, type Value, type ValueMap } from "./value.ts";

/** Something that the guest runs. Boothooks run early in every boot; scripts run late, once. */
export interface Step {
  name: string;
  kind: "boothook" | "script";
  jinja?: boolean;
  /** A boothook that does its work on the first boot only. */
  once?: boolean;
  /** The cloud-config items that this step carries out. */
  items?: Value[];
  content: string;
}

// The module would otherwise repeat the tenant's upgrade, or reboot ahead of the tenant's scripts.
const INSTALL_ONLY = {
  package_upgrade: "false",
  package_reboot_if_required: "false",
  apt_upgrade: "false",
  apt_reboot_if_required: "false",
};

/** Every step of these layers, in the order in which the guest runs them. */
export function planSteps(layers: Layer[], merged: ValueMap): Step[] {
  const list = (key: string): Value[] => (Array.isArray(merged[key]) ? merged[key] : []);
  const step = (
    name: string,
    kind: Step["kind"],
    items: Value[],
    write: (items: Value[]) => string,
  ): Step[] => (items.length > 0 ? [{ name, kind, items, content: write(items) }] : []);
  const early = list("write_files").filter((file) => !isDeferred(file));
  const deferred = list("write_files").filter(isDeferred);
  return [
    ...step("write_files", "boothook", early, writeFiles("write_files")).map((it) => ({ ...it, once: true })),
    ...step("bootcmd", "boothook", list("bootcmd"), commandScript),
    ...fileSteps(layers, "boothook"),
    ...step("packages", "script", list("packages"), installPackages),
    ...step("write_files_deferred", "script", deferred, writeFiles("write_files_deferred")),
    ...fileSteps(layers, "script"),
    ...step("runcmd", "script", list("runcmd"), commandScript),
  ];
}

function fileSteps(layers: Layer[], kind: Step["kind"]): Step[] {
  const toStep = (layer: Layer, file: LayerFile): Step => ({
    name: pathOf(layer, file),
    kind,
    jinja: file.jinja === true,
    content: file.content,
  });
  return layers.flatMap((layer) =>
    layer.files.filter((it) => it.kind === kind).map((it) => toStep(layer, it)),
  );
}

function isDeferred(file: Value): boolean {
  return isMap(file) && typeof file.defer === "string" && /^"?(?:true|yes|on|1)\b/i.test(file.defer);
}

function writeFiles(module: string): (files: Value[]) => string {
  return (files) => moduleScript(module, { write_files: files });
}

function installPackages(packages: Value[]): string {
  return moduleScript("package_update_upgrade_install", { packages, ...INSTALL_ONLY });
}

// No line of the YAML can end the here-document: each has a colon or is indented.
function moduleScript(module: string, config: ValueMap): string {
  return `${applyModule}apply_module ${module} <<'END'\n${toYaml(config)}END\n`;
}

/** As in cloud-init, a string is a line of shell, and a list is a command's words. */
function commandScript(commands: Value[]): string {
  const lines = commands
    .filter((command) => command !== "null")
    .map((command) =>
      Array.isArray(command)
        ? command.map((word) => shellQuote(unspell(word as string))).join(" ")
        : unspell(command as string),
    );
  return `#!/bin/sh\n${lines.join("\n")}\n`;
}

export function shellQuote(word: string): string {
  return `'${word.replaceAll("'", "'\\''")}'`;
}
