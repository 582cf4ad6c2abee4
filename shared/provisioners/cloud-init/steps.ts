import { filesOf, type Layer } from "../../catalog/catalog.ts";
import { isMap, type Value, type ValueMap } from "../../yaml/value.ts";

/** A list from the layers' cloud-config, such as their `runcmd`. */
export interface ListStep {
  kind: "list";
  name: keyof typeof LISTS;
  items: Value[];
}

/** A layer's own script. A boothook runs early in every boot, and a script runs late, once. */
export interface FileStep {
  kind: "boothook" | "script";
  name: string;
  jinja?: true;
  content: string;
}

export type Step = ListStep | FileStep;

/** For each list: the stock module that carries it out, the key that it reads, and when it runs. */
const LISTS = {
  bootcmd: { module: "bootcmd", key: "bootcmd", when: "early, every boot" },
  write_files: { module: "write_files", key: "write_files", when: "early, once" },
  packages: { module: "package_update_upgrade_install", key: "packages", when: "late, once" },
  // cloud-init before 21.4 has no module for deferred files, so these go without their defer key.
  write_files_deferred: { module: "write_files", key: "write_files", when: "late, once" },
  // The stock runcmd module would overwrite the tenant's script. bootcmd runs a list in the same
  // way.
  runcmd: { module: "bootcmd", key: "bootcmd", when: "late, once" },
};

// cloud-init's own run of the module has just done these.
const INSTALL_ONLY = {
  package_update: "false",
  package_upgrade: "false",
  apt_update: "false",
  apt_upgrade: "false",
};

// The guest runs this only if the tenant's module list leaves out the stock one.
const VENDOR_SCRIPTS = { module: "scripts_vendor", config: {}, unless: "scripts_vendor" };

/** In an outline, one deferred entry stands for many. It has their mark under this key. */
export const WRITTEN = "\0";

/** Every step of these layers, in the order in which the guest runs them. */
export function planSteps(layers: Layer[], merged: ValueMap): Step[] {
  const list = (key: string): Value[] => (Array.isArray(merged[key]) ? merged[key] : []);
  const step = (name: ListStep["name"], items = list(name)): ListStep[] =>
    items.length > 0 ? [{ kind: "list", name, items }] : [];
  const files = splitFiles(list("write_files"));
  return [
    ...fileSteps(layers, "boothook"),
    ...step("bootcmd"),
    ...step("write_files", files.early),
    ...step("packages"),
    ...step("write_files_deferred", files.late),
    ...fileSteps(layers, "script"),
    ...step("runcmd"),
  ];
}

export function whenOf(step: Step): string {
  if (step.kind === "list") return LISTS[step.name].when;
  return step.kind === "script" ? "late, once" : "early, every boot";
}

/**
 * By each step's name: the stock module that the guest runs for it, and the config to give that.
 */
export function moduleRuns(steps: Step[]): ValueMap {
  const runs: ValueMap = {};
  for (const step of steps) {
    if (step.kind === "script") runs.scripts = VENDOR_SCRIPTS;
    if (step.kind !== "list") continue;
    const { module, key } = LISTS[step.name];
    const items = step.name === "write_files_deferred" ? step.items.map(undeferred) : step.items;
    runs[step.name] = { module, config: { [key]: items, ...(key === "packages" && INSTALL_ONLY) } };
  }
  return runs;
}

/** Sorts the entries of `write_files` by when they are written. */
export function splitFiles(files: Value[]): { early: Value[]; late: Value[] } {
  return { early: files.filter((file) => !isDeferred(file)), late: files.filter(isDeferred) };
}

function isDeferred(file: Value): boolean {
  return (
    isMap(file) && typeof file.defer === "string" && /^"?(?:true|yes|on|1)\b/i.test(file.defer)
  );
}

export function undeferred(file: Value): Value {
  const { defer: _, ...rest } = file as ValueMap;
  return rest[WRITTEN] ?? rest;
}

function fileSteps(layers: Layer[], kind: FileStep["kind"]): FileStep[] {
  return filesOf(layers, (file) => file.kind === kind).map((file) => ({ ...file, kind }));
}
