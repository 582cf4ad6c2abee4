import { quoted } from "../errors.ts";
import { IGNITION_KEYS, jsonTypeOf, SECTIONS, TYPES_OF_KEY } from "./ignition-keys.ts";
import type { SourceFile } from "./source-file.ts";
import { likelyMeant } from "./spelling.ts";
import { isNull, member, readYaml, textOf, walk, type YamlMap, type YamlNode } from "./yaml.ts";

const SPECS = ["3.0.0", "3.1.0", "3.2.0", "3.3.0", "3.4.0", "3.5.0", "3.6.0"];
// Octal modes typed as JSON numbers. What was meant for 0644 is 420.
const MODE_TYPED_AS_OCTAL = /^(?:[67][0-7][0-7]|400|440|444|500|550|555|1777|2755|2775|4755)$/;

/** Returns the config's tree, which the YAML reader gives with the place of each value. */
export function checkIgnition(file: SourceFile): YamlNode | undefined {
  const syntaxError = jsonErrorOffset(file.text);
  if (syntaxError !== undefined) {
    file.error(
      syntaxError,
      "invalid JSON",
      "correct the syntax; turn Butane YAML into JSON with butane first",
    );
    return undefined;
  }
  const root = readYaml(file);
  if (!root) return undefined;
  const version = member(member(root, "ignition"), "version");
  const spec = textOf(version) ?? "";
  if (!SPECS.includes(spec)) {
    const message = version ? `unknown Ignition version ${quoted(spec)}` : "ignition.version is missing";
    file.error(version?.offset ?? 0, message, `use one of ${SPECS.join(", ")}`);
  }
  walk(root, (node, keys) => checkNode(file, node, keys));
  return root;
}

// Ignition reads keys in any letter case, so these rules do too.
function checkNode(file: SourceFile, node: YamlNode, keys: string[]): void {
  const path = keys.join(".").toLowerCase();
  if (path.endsWith(".mode") && MODE_TYPED_AS_OCTAL.test(textOf(node) ?? "")) {
    const mode = textOf(node) ?? "";
    file.error(
      node.offset,
      `the file mode ${mode} is read as decimal`,
      `write ${Number.parseInt(mode, 8)} for 0${mode}`,
    );
  }
  if (node.kind !== "map") return;
  checkMembers(file, node, keys.length === 0 ? SECTIONS : IGNITION_KEYS);
  for (const source of membersNamed(node, "source").filter((it) => !isNull(it))) {
    const hashes = membersNamed(node, "verification").flatMap((it) => membersNamed(it, "hash"));
    if (/^ignition\.config\.(?:merge|replace)$/.test(path)) {
      const message = `a layer may not use ${keys.at(-1)}, since the signature would not cover what it brings in`;
      file.error(source.offset, message, "put that config in the layer as a file of its own");
    } else if (!/^(?:data:|$)/i.test(textOf(source) ?? "") && !(hashes.length > 0 && hashes.every(textOf))) {
      file.error(
        source.offset,
        "this remote source has no hash",
        "add verification.hash, or use a data: URL",
      );
    }
  }
}

// Ignition skips a key that it does not know, and fails the boot on a wrong type.
function checkMembers(file: SourceFile, node: YamlMap, known: readonly string[]): void {
  for (const { key, value } of node.members.values()) {
    const types = known.includes(key.text) ? TYPES_OF_KEY.get(key.text)?.map(({ type }) => type) : undefined;
    if (!types) {
      const meant = likelyMeant(key.text.replaceAll("_", ""), known);
      const fix = meant
        ? `did you mean "${meant}"?`
        : "remove it; Butane's own keys need butane to translate them";
      file.error(key.offset, `unknown Ignition key ${quoted(key.text)}`, fix);
    } else if (!isNull(value) && !types.includes(jsonTypeOf(value) ?? "")) {
      file.error(value.offset, `${key.text} has the wrong type`, `write a JSON ${types.join(" or ")}`);
    }
  }
}

function membersNamed(node: YamlNode, name: string): YamlNode[] {
  if (node.kind !== "map") return [];
  // Through upper case, as Go also folds the long s.
  const named = [...node.members.values()].filter(({ key }) => key.text.toUpperCase() === name.toUpperCase());
  return named.map(({ value }) => value);
}

function jsonErrorOffset(text: string): number | undefined {
  try {
    JSON.parse(text);
    return undefined;
  } catch (error) {
    const { message } = error as SyntaxError;
    const position = /position (\d+)/.exec(message)?.[1];
    // Where V8 gives no position, it quotes the ten characters on each side.
    const excerpt = /\.\.\."(.{11,})"/s.exec(message)?.[1];
    return position ? Number(position) : excerpt ? text.indexOf(excerpt) + 10 : 0;
  }
}
