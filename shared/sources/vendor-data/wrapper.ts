import { type Bytes, toBytes } from "../../bytes.ts";
import { quoted } from "../../errors.ts";
import { SourceFile } from "../../source-file.ts";
import { readYaml, type YamlNode } from "../../yaml/read.ts";
import { refuse, tryBase64 } from "../input.ts";

const KEY = "cloud-init";
const NOT_A_DOCUMENT = "its first line is not #cloud-config, #! or another that cloud-init knows";

interface Unwrapped {
  documents: Bytes[];
  /** The keys beside `cloud-init`, quoted. They are meant for other programs. */
  otherKeys: string[];
}

/**
 * Does what cloud-init's convert_vendordata does. OpenStack serves JSON and MAAS serves YAML. In
 * both, the vendor-data is a string or a list of them, alone or under the key `cloud-init`.
 */
export function unwrap(text: string): Unwrapped {
  const root = readJson(text) ?? readAsYaml(text);
  const isMap = typeof root === "object" && !Array.isArray(root) && !(root instanceof Uint8Array);
  const { [KEY]: inner, ...others } = isMap ? (root as Record<string, unknown>) : { [KEY]: root };
  if (inner === undefined)
    refuse(
      `${NOT_A_DOCUMENT}, and it has no ${KEY} key at its top level, so cloud-init ignores it`,
    );
  const documents = (Array.isArray(inner) ? inner : [inner]).map((item) => {
    if (item instanceof Uint8Array) return item as Bytes;
    if (typeof item === "string" || item === null) return toBytes(item ?? "");
    return refuse(
      isMap
        ? `its ${KEY} key must hold a string or a list of strings, or cloud-init fails on it`
        : `${NOT_A_DOCUMENT}, and it is not a string or a list of strings`,
    );
  });
  return { documents, otherKeys: Object.keys(others).map(quoted) };
}

/** YAML does not read all JSON: it refuses tabs and repeated keys. */
function readJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function readAsYaml(text: string): unknown {
  const source = new SourceFile("wrapper", text);
  const root = readYaml(source);
  const [problem] = source.problems;
  if (problem)
    refuse(`${NOT_A_DOCUMENT}, nor is it JSON or YAML: line ${problem.line}: ${problem.message}`);
  return toData(root as YamlNode) ?? "";
}

function toData(node: YamlNode): unknown {
  if (node.kind === "list") return node.items.map(toData);
  if (node.kind === "map") {
    const members = Array.from(node.members.values(), (it) => [it.key.text, toData(it.value)]);
    return Object.fromEntries(members);
  }
  if (node.type !== "binary") return node.type === "null" ? null : node.text;
  return tryBase64(node.text) ?? refuse("a !!binary value in it is not base64");
}
