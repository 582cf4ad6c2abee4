import { quoted } from "../../../errors.ts";
import type { Problem, SourceFile } from "../../../source-file.ts";
import { itemsOf, member, textOf, type YamlNode } from "../../../yaml/read.ts";
import type { CheckedFile } from "../../provisioner.ts";
import { entriesOf } from "./cloud-config.ts";

/** cloud-init writes files before it makes users and groups, unless a file is deferred. */
export interface Owners {
  /** The users and groups that a layer's cloud-config makes. */
  made: Set<string>;
  /** The users and groups that own its files which are not deferred. */
  needed: { name: string; file: SourceFile; offset: number }[];
}

// What cloud-init itself makes on the common cloud images.
const DEFAULT_USERS =
  "almalinux alpine centos cloud-user debian ec2-user fedora rocky ubuntu".split(" ");
const FIX = "add defer: true, which writes the file once the accounts exist";

export function ownersIn(files: CheckedFile[]): Owners {
  const owners: Owners = { made: new Set(), needed: [] };
  // Boothooks and bootcmd run before files are written, so a word in them may be an account that
  // they make.
  const earlyWords = new Set(files.flatMap((file) => earlyCommands(file).split(/[^\w.-]+/)));
  for (const { source, tree } of files) {
    for (const name of accountsIn(tree)) if (name !== "root") owners.made.add(name);
    for (const entry of itemsOf(member(tree, "write_files"))) {
      const owner = member(entry, "owner");
      if (!owner || /^(?:true|yes|on|1)$/i.test(textOf(member(entry, "defer")) ?? "")) continue;
      const userAndGroup = textOf(owner)?.split(":") ?? [];
      for (const name of new Set(userAndGroup.map((it) => it.trim()))) {
        if (!earlyWords.has(name)) owners.needed.push({ name, file: source, offset: owner.offset });
      }
    }
  }
  return owners;
}

export function refuseOwnAccounts({ made, needed }: Owners): void {
  for (const { name, file, offset } of needed) {
    if (made.has(name))
      file.error(offset, `this file is written before ${quoted(name)} is made`, FIX);
  }
}

/**
 * An owner that another layer makes is only a warning, since that layer may be for other images.
 */
export function warnOfOthersAccounts(layers: Owners[]): Problem[] {
  const made = new Set([...DEFAULT_USERS, ...layers.flatMap((layer) => [...layer.made])]);
  const unmade = layers.flatMap(({ needed }) => needed.filter(({ name }) => made.has(name)));
  for (const { name, file, offset } of unmade) {
    file.warn(offset, `this file may be written before ${quoted(name)} is made`, FIX);
  }
  return [...new Set(unmade.map(({ file }) => file))].flatMap(({ problems }) => problems);
}

function earlyCommands({ compiled, config }: CheckedFile): string {
  return compiled?.kind === "boothook" ? compiled.content : String(config?.bootcmd ?? "");
}

function accountsIn(config: YamlNode | undefined): string[] {
  const user = member(config, "user");
  const users = member(config, "users");
  const entries = [user, ...(users ? entriesOf("users", users) : [])];
  return [
    ...[users, member(config, "groups")].flatMap(namesIn),
    ...entries.flatMap((it) => [member(it, "name") ?? it, member(it, "primary_group")].map(textOf)),
  ].filter((name) => name !== undefined);
}

/** A list of accounts may be text with commas, a map by name, or a list of either. */
function namesIn(node: YamlNode | undefined): string[] {
  if (node?.kind === "list") return node.items.flatMap(namesIn);
  if (node?.kind === "map")
    return member(node, "name") ? [] : [...node.members.values()].map((it) => it.key.text);
  return textOf(node)?.split(/\s*,\s*/) ?? [];
}
