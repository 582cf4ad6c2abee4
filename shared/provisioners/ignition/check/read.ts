import { quoted } from "../../../errors.ts";
import { likelyMeant } from "../../../likely-meant.ts";
import type { SourceFile } from "../../../source-file.ts";
import { isNull, type YamlMap, type YamlNode } from "../../../yaml/read.ts";
import { type Complaint, identityOf, needsSpec, type Shape, type Spec } from "./shape.ts";
import { CONFIG } from "./spec.ts";
import { type ConfigFields, type ConfigValue, isFilled, itemsOf, textOf } from "./value.ts";

const SCALAR_TYPES: Partial<Record<string, Shape["type"]>> = {
  bool: "boolean",
  int: "whole number",
  str: "string",
};
const PLACES_OF_KEY = Map.groupBy(placesIn(CONFIG, []), ({ key }) => key);

/** Reports every key and value that does not fit the spec, and returns the config without them. */
export function readConfig(file: SourceFile, tree: YamlNode, spec: Spec): ConfigValue | undefined {
  /** `what` names the node in messages. */
  function read(node: YamlNode, shape: Shape, what: string): ConfigValue | undefined {
    const { offset } = node;
    if (typeOf(node) !== shape.type) {
      file.error(offset, `${what} has the wrong type`, `write a JSON ${shape.type}`);
      return undefined;
    }
    if (node.kind === "map") return { file, offset, fields: readFields(node, shape, what) };
    const value: ConfigValue = { file, offset };
    if (node.kind === "scalar") value.text = node.text;
    else
      value.items = node.items.flatMap(
        (it) => read(it, shape.item as Shape, `an entry of ${what}`) ?? [],
      );
    if (shape.required && !isFilled(value)) {
      file.error(offset, `${what} is empty`, "give it a value");
    } else {
      const complaint = shape.check?.(textOf(value), spec);
      if (complaint) file.error(offset, ...complaint);
    }
    return value;
  }

  function readFields(node: YamlMap, shape: Shape, what: string): ConfigFields {
    const fields: ConfigFields = {};
    const identities = new Set<string>();
    for (const { key, value } of node.members.values()) {
      const field = shape.fields?.get(key.text);
      // Ignition would skip a key that is unknown or too new, and boot without what it asks for.
      if (!field) {
        file.error(key.offset, ...unknownKey(key.text, shape));
      } else if (field.since && spec < field.since) {
        file.error(key.offset, ...needsSpec(key.text, field.since));
      } else if (!isNull(value)) {
        const found = read(value, field, key.text);
        if (found) fields[key.text] = found;
        reportRepeats(key.text, field, itemsOf(found), identities);
      }
    }
    for (const [name, { required }] of shape.fields ?? []) {
      const given = node.members.get(name)?.value;
      if (required && (!given || isNull(given)))
        file.error(node.offset, `${what} has no ${name}`, "add it");
    }
    return fields;
  }

  return read(tree, CONFIG, "the config");
}

function reportRepeats(
  name: string,
  list: Shape,
  items: ConfigValue[],
  identities: Set<string>,
): void {
  for (const item of items) {
    const identity = identityOf(name, list, item);
    if (identity === undefined) return;
    if (identities.has(identity)) {
      const text = list.identify?.(item) ?? "";
      // A URL may hold a password.
      const shown = text.includes(":") ? "this entry" : quoted(text);
      item.file.error(
        item.offset,
        `${shown} is repeated in ${name}`,
        "join the two entries, or remove one",
      );
    }
    identities.add(identity);
  }
}

function unknownKey(key: string, parent: Shape): Complaint {
  const places = PLACES_OF_KEY.get(key)?.map(({ place }) => place);
  if (places) {
    const some =
      places.length > 3 ? `one of its places, such as ${places[0]}` : places.join(" or ");
    return [`the Ignition key ${quoted(key)} is in the wrong place`, `move it to ${some}`];
  }
  const meant = likelyMeant(key.replaceAll("_", ""), [...(parent.fields?.keys() ?? [])]);
  return [
    `unknown Ignition key ${quoted(key)}`,
    meant
      ? `did you mean "${meant}"?`
      : "remove it; Butane's own keys need butane to translate them",
  ];
}

function placesIn(shape: Shape, keys: string[]): { key: string; place: string }[] {
  return [...((shape.item ?? shape).fields ?? [])].flatMap(([key, field]) => [
    { key, place: keys.join(".") || "the top of the config" },
    ...placesIn(field, [...keys, key]),
  ]);
}

function typeOf(node: YamlNode): Shape["type"] | undefined {
  if (node.kind !== "scalar") return node.kind === "map" ? "object" : "list";
  // Ignition's numbers have 64 bits.
  const overflows = node.type === "int" && Math.abs(Number(node.text)) >= 2 ** 63;
  return overflows ? undefined : SCALAR_TYPES[node.type];
}
