import { quoted } from "../../../errors.ts";
import { likelyMeant } from "../../../likely-meant.ts";
import type { SourceFile } from "../../../source-file.ts";
import { isNull, itemsOf, member, textOf, type YamlNode } from "../../../yaml/read.ts";
import { breaksPyYaml, spellingOf } from "../../../yaml/read-scalar.ts";
import type { Value, ValueMap } from "../../../yaml/value.ts";
import { STEP_KEYS } from "../merge.ts";
import { IMAGE_KEYS, MODULE_KEYS, OLD_APT_KEYS, TOP_LEVEL_KEYS } from "./keys.ts";
import { warnOfReboot } from "./reboot.ts";
import { UNKNOWN_WORD } from "./template.ts";

export function checkCloudConfig(file: SourceFile, root: YamlNode): ValueMap {
  if (isNull(root)) return {};
  if (root.kind !== "map") {
    file.error(root.offset, "a cloud-config must be a map", "write it as key: value lines");
    return {};
  }
  checkModuleKeys(file, root);
  for (const key of STEP_KEYS) {
    const value = member(root, key);
    if (value && value.kind !== "list") checkNotList(file, key, value);
  }
  for (const entry of itemsOf(member(root, "write_files"))) checkWrittenFile(file, entry);
  for (const key of ["bootcmd", "runcmd"]) {
    for (const command of itemsOf(member(root, key))) checkCommand(file, key, command);
  }
  return toValue(file, root) as ValueMap;
}

export function checkModuleKeys(file: SourceFile, root: YamlNode): void {
  if (root.kind !== "map") return;
  checkKeys(file, root, TOP_LEVEL_KEYS, "cloud-config");
  for (const [name, { key, value }] of root.members) {
    const known = MODULE_KEYS.get(name);
    if (known) for (const entry of entriesOf(name, value)) checkKeys(file, entry, known, name);
    if (name === "merge_how" || name === "merge_type") {
      const fix =
        "remove it: lists are appended and maps merged, unless layer.yaml lists the key under replace";
      file.error(
        key.offset,
        `a layer cannot set ${name}, since Bootseal decides how layers merge`,
        fix,
      );
    } else if (IMAGE_KEYS.includes(name)) {
      const message = `on a first boot, cloud-init acts on ${name} before it reads vendor-data`;
      file.warn(key.offset, message, "set it in the image, under /etc/cloud/cloud.cfg.d");
    } else if (OLD_APT_KEYS.includes(name) && root.members.has("apt")) {
      const message = `cloud-init ignores ${name} when apt is set too`;
      file.warn(key.offset, message, "move the setting under apt");
    }
  }
}

export function entriesOf(module: string, value: YamlNode): YamlNode[] {
  // When users is a map, its keys are the users' names and its values are the entries.
  if (module === "users" && value.kind === "map")
    return Array.from(value.members.values(), (it) => it.value);
  return value.kind === "list" ? value.items : [value];
}

function checkKeys(
  file: SourceFile,
  node: YamlNode,
  known: readonly string[],
  where: string,
): void {
  if (node.kind !== "map") return;
  for (const { key } of node.members.values()) {
    if (known.includes(key.text) || key.text.includes(UNKNOWN_WORD)) continue;
    const message = `unknown key ${quoted(key.text)} in ${where}`;
    const meant = likelyMeant(key.text, known);
    // A key that resembles none may belong to a newer cloud-init, or to a module of the provider's.
    if (meant) file.error(key.offset, message, `did you mean "${meant}"?`);
    else
      file.warn(
        key.offset,
        message,
        "check that your images' cloud-init reads it; the stock one does not",
      );
  }
}

function checkNotList(file: SourceFile, name: string, value: YamlNode): void {
  if (isNull(value)) {
    const fix = `remove the key; to mean it, write ${name}: [] and list it under replace in layer.yaml`;
    file.warn(value.offset, `an empty ${name} discards that of every earlier layer`, fix);
  } else {
    file.error(value.offset, `${name} must be a list`, "start each item with a dash");
  }
}

function checkWrittenFile(file: SourceFile, entry: YamlNode): void {
  if (!textOf(member(entry, "path")))
    file.error(entry.offset, "this write_files item has no path", "add path");
  const mode = member(entry, "permissions");
  if (mode?.kind !== "scalar" || mode.type === "null") return;
  if (mode.type === "int" && !mode.text.startsWith("0")) {
    const message = `the file mode ${mode.text} is decimal, and would give 0${Number(mode.text).toString(8)}`;
    file.error(mode.offset, message, `write it in octal and in quotes, such as "0644"`);
  } else if (!/^(?:0o?)?[0-7]{1,4}$/.test(mode.text)) {
    file.error(
      mode.offset,
      `${quoted(mode.text)} is not a file mode`,
      'write it in octal, such as "0644"',
    );
  }
}

function checkCommand(file: SourceFile, key: string, command: YamlNode): void {
  if (isNull(command)) return;
  const words = command.kind === "list" ? command.items : [command];
  for (const word of words) {
    // cloud-init would turn yes into True and 0644 into 420; only plain numbers survive.
    if (word.kind === "scalar" && (word.type === "str" || /^-?(?:0|[1-9]\d*)$/.test(word.text)))
      continue;
    file.error(word.offset, `YAML does not read this ${key} item as text`, "put it in quotes");
  }
  if (key === "runcmd") warnOfReboot(file, words.map(textOf).join(" "), command.offset);
}

function toValue(file: SourceFile, node: YamlNode): Value {
  if (node.kind === "list") return node.items.map((item) => toValue(file, item));
  if (node.kind === "map") {
    return Object.fromEntries(
      Array.from(node.members.values(), ({ key, value }) => [
        toValue(file, key),
        toValue(file, value),
      ]),
    );
  }
  if (breaksPyYaml(node)) {
    const fix = node.type === "binary" ? "correct the base64" : "put it in quotes";
    file.error(
      node.offset,
      "cloud-init cannot read this value, and would drop the whole document",
      fix,
    );
  }
  return spellingOf(node);
}
