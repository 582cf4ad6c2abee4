import type { Condition, Manifest } from "../catalog/catalog.ts";
import { nearestRow } from "../catalog/declared.ts";
import { BootsealError, quoted } from "../errors.ts";
import { likelyMeant } from "../likely-meant.ts";
import { limits } from "../limits.ts";
import { fold } from "../selector/aliases.ts";
import { looksLikeSeveral, parseLiteral } from "../selector/literal.ts";
import { parseReleaseRange } from "../selector/release.ts";
import { LABEL_PREFIX, parseField, parseValue } from "../selector/selector.ts";
import type { SourceFile } from "../source-file.ts";
import { MOST_SUGGESTIONS, type Table, type Tables } from "../values/tables.ts";
import { eachText, Fields } from "../yaml/fields.ts";
import { isNull, member, readYaml, type YamlNode } from "../yaml/read.ts";
import { spell } from "../yaml/spelling.ts";
import { isMap, own, type Value, type ValueMap } from "../yaml/value.ts";

/** A layer.yaml that has been read. */
export interface ManifestFile {
  source: SourceFile;
  manifest: Omit<Manifest, "replace">;
  /** Finds the keys that `replace` names in the layer's cloud-configs, which can differ by row. */
  replaceIn(configs: ValueMap[]): Manifest["replace"];
  /** What `each` names. The table is absent if values.yaml has none for that label. */
  each?: { label: string; table: Table | undefined };
  /** The line of each condition, by its field. */
  lines: Record<string, number>;
}

const KEYS = ["description", "match", "each", "private", "replace", "overridable"];
const IMAGE_FIELDS = ["os", "arch", "variant", "release"];
const MATCH_KEYS = ["os", "release", "arch", "variant", "labels"];
const VALUE_FIX = "give one exact value, or a list such as [one, two]";
const RELEASE_FIX =
  'write 22.04, a list such as [22.04, 24.04], or a quoted range such as ">=22.04 <26"';

/** A layer that is in no catalog, such as an instance's own, has no `tables`. */
export function readManifest(source: SourceFile, tables: Tables | undefined): ManifestFile {
  const fields = new Fields(
    source,
    source.failed ? undefined : readYaml(source),
    "layer.yaml",
    KEYS,
  );
  const [match, each, replace] = ["match", "each", "replace"].map((key) => fields.node(key));
  const lineOf = (field: string): number => source.lineAt(member(match, field)?.offset ?? 0);
  return {
    source,
    manifest: {
      description: fields.text("description"),
      match: readMatch(source, match, tables ?? new Map()),
      private: fields.flag("private"),
      overridable: fields.flag("overridable"),
    },
    replaceIn: (configs) =>
      replace && !isNull(replace) ? readReplace(source, replace, configs) : [],
    ...(each && { each: readEach(source, each, tables) }),
    lines: Object.fromEntries(IMAGE_FIELDS.map((field) => [field, lineOf(field)])),
  };
}

function readEach(
  file: SourceFile,
  node: YamlNode,
  tables: Tables | undefined,
): { label: string; table: Table | undefined } {
  const label = node.kind === "scalar" ? fold(node.text) : "";
  const table = tables?.get(label);
  if (!tables) {
    file.error(
      node.offset,
      "only a catalog's layer can have each",
      "write the values into the files",
    );
  } else if (!label) {
    file.error(node.offset, "each takes the name of one label", "write each: region");
  } else if (!table) {
    const meant = likelyMeant(label, [...tables.keys()]);
    const fix = meant
      ? `did you mean "${meant}"?`
      : "add it to values.yaml, at the top of the catalog";
    file.error(node.offset, `there is no table for the label ${quoted(label)}`, fix);
  }
  return { label, table };
}

function readMatch(file: SourceFile, node: YamlNode | undefined, tables: Tables): Condition[] {
  const fields = new Fields(file, node, "match", MATCH_KEYS);
  const conditions = IMAGE_FIELDS.flatMap((field) => {
    const value = fields.node(field);
    return value ? [readCondition(file, field, value)] : [];
  });
  return [...conditions, ...readLabels(file, fields.node("labels"), tables)];
}

function readLabels(file: SourceFile, node: YamlNode | undefined, tables: Tables): Condition[] {
  if (!node || isNull(node)) return [];
  if (node.kind !== "map" || node.members.size > limits.labels) {
    file.error(
      node.offset,
      `labels must be a map of at most ${limits.labels}`,
      "write labels: { region: eu-west }",
    );
    return [];
  }
  const seen = new Set<string>();
  const conditions = [...node.members.values()].flatMap(({ key, value }) =>
    eachText(file, key, "rename the label", (name) => {
      const field = parseField(LABEL_PREFIX + name);
      if (seen.has(field))
        throw new BootsealError("invalid-catalog", `the label ${quoted(name)} is repeated`);
      seen.add(field);
      return readCondition(file, field, value, tables.get(fold(name)));
    }),
  );
  return conditions.sort((a, b) => (a.field < b.field ? -1 : 1));
}

function readCondition(file: SourceFile, field: string, node: YamlNode, table?: Table): Condition {
  if (node.kind === "list" && node.items.length === 0) {
    file.error(
      node.offset,
      `nothing can match an empty list for ${field}`,
      "add a value, or remove the condition",
    );
  }
  if (field === "release") {
    const read = eachText(file, node, RELEASE_FIX, (text) => {
      parseValue(field, text.replaceAll("=", ""));
      return { text: text.trim(), range: parseReleaseRange(text) };
    });
    return { field, anyOf: read.map(({ text }) => text), ranges: read.map(({ range }) => range) };
  }
  const values = eachText(file, node, VALUE_FIX, (text, offset) => {
    const value = parseLiteral(field, text);
    if (table?.has(value)) return value;
    const isQuoted = file.isQuotedAt(offset);
    const notAList = `${quoted(text)} is one value, and not a list`;
    if (looksLikeSeveral(value)) {
      // A label's value can have a comma in it, and quotes suggest that this one is meant to.
      if (table || !isQuoted) file.error(offset, notAList, VALUE_FIX);
      else
        file.warn(offset, notAList, `${VALUE_FIX}; if it is meant, make it a row in values.yaml`);
    } else if (table) {
      const message = `the table for ${field.slice(LABEL_PREFIX.length)} has no row ${quoted(text)}`;
      const suggests = file.problems.length < MOST_SUGGESTIONS;
      const nearest = suggests ? `: ${nearestRow(value, [...table.keys()])}` : "";
      file.error(offset, message, `add it to values.yaml, or correct it${nearest}`);
    } else if (value.includes(" ") && !isQuoted) {
      // Without a table, nothing tells the two regions `eu-west eu-north` from the one `new york`.
      file.warn(offset, notAList, `${VALUE_FIX}; if the space is meant, put the value in quotes`);
    }
    return value;
  });
  return { field, anyOf: [...new Set(values)] };
}

function readReplace(file: SourceFile, node: YamlNode, configs: ValueMap[]): string[][] {
  const paths = eachText(file, node, "list keys such as [ntp.servers]", (dotted, offset) => {
    const words = dotted.trim().split(".", limits.nesting);
    const path = configs.map((config) => findPath(config, words)).find(Boolean);
    if (path) return [path];
    const message = `replace has no effect on ${quoted(dotted)}, which this layer's cloud-config does not set`;
    file.warn(offset, message, "set the key, or correct its name");
    return [];
  });
  return paths.flat();
}

/** A key may have dots of its own, as in apt.sources.docker.list, so each split is tried. */
function findPath(value: Value, words: string[]): string[] | undefined {
  if (words.length === 0) return [];
  for (let length = 1; isMap(value) && length <= words.length; length++) {
    const key = spell(words.slice(0, length).join("."));
    const child = own(value, key);
    const rest = child === undefined ? undefined : findPath(child, words.slice(length));
    if (rest) return [key, ...rest];
  }
  return undefined;
}
