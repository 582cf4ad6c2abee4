import { BootsealError, quoted } from "../errors.ts";
import { formatBytes, limits } from "../limits.ts";
import { fold } from "../selector/aliases.ts";
import { looksLikeSeveral, parseLiteral } from "../selector/literal.ts";
import { LABEL_PREFIX, parseField } from "../selector/selector.ts";
import type { SourceFile } from "../source-file.ts";
import { eachText } from "../yaml/fields.ts";
import { isNull, readYaml, type YamlNode } from "../yaml/read.ts";
import type { YamlScalar } from "../yaml/read-scalar.ts";
import { VALUE_NAME } from "./placeholders.ts";

/** The tables of values.yaml, by their labels. */
export type Tables = ReadonlyMap<string, Table>;

/** A label's rows, by their names as a selector has them: in lower case. */
export type Table = ReadonlyMap<string, TableRow>;

export interface TableRow {
  /** The values by their names in lower case. The label's own name gives the row's name. */
  values: ReadonlyMap<string, YamlNode>;
  /** Names the place of a value, or of the row itself, as `values.yaml:12`. */
  placeOf(value?: YamlNode): string;
}

/** A suggestion searches a whole row or table, so only this many of a file's problems get one. */
export const MOST_SUGGESTIONS = 20;

const MOST_ROWS = 10_000;
const MOST_BYTES = 4 * limits.layerBytes;
const EXAMPLE = "write region: { eu-west: { mirror: a.example.com } }";

export function readTables(file: SourceFile): Tables {
  if (file.text.length > MOST_BYTES) {
    const message = `this file passes the limit of ${formatBytes(MOST_BYTES)}`;
    file.error(0, message, "move what the rows share into the layers");
  }
  const root = file.failed ? undefined : readYaml(file);
  const parseLabel = (text: string): string =>
    parseField(LABEL_PREFIX + text).slice(LABEL_PREFIX.length);
  const tables = new Map<string, Table>();
  let rowCount = 0;
  for (const [label, { key, value }] of membersOf(file, root, "label", parseLabel)) {
    const size = value.kind === "map" ? value.members.size : 0;
    rowCount += size;
    if (size === 0) file.error(key.offset, `${label} must be a map of rows`, EXAMPLE);
    else if (rowCount <= MOST_ROWS) tables.set(label, readRows(file, label, value));
    else
      file.error(
        key.offset,
        `the tables pass the limit of ${MOST_ROWS} rows`,
        "give single machines their values in their records",
      );
  }
  return tables;
}

function readRows(file: SourceFile, label: string, table: YamlNode): Table {
  const parseRowName = (text: string, offset: number): string => {
    if (looksLikeSeveral(text) && !file.isQuotedAt(offset))
      throw invalid(`${quoted(text)} names one row, and not several; if that is meant, quote it`);
    return parseLiteral(LABEL_PREFIX + label, text);
  };
  const parseValueName = (text: string): string => {
    if (fold(text) === label) throw invalid(`${label} already stands for the row's own name`);
    if (VALUE_NAME.test(fold(text))) return fold(text);
    throw invalid(`${quoted(text)} is no name for a value, which has letters, digits and . _ / -`);
  };
  const rows = new Map<string, TableRow>();
  for (const [name, row] of membersOf(file, table, "row", parseRowName)) {
    const values = new Map<string, YamlNode>([[label, row.key]]);
    for (const [valueName, { value }] of membersOf(file, row.value, "value", parseValueName))
      values.set(valueName, value);
    const placeOf = ({ offset }: YamlNode = row.key): string =>
      `${file.path}:${file.lineAt(offset)}`;
    rows.set(name, { values, placeOf });
  }
  return rows;
}

interface Member {
  key: YamlScalar;
  value: YamlNode;
}

/** Reads every key as text, so that a row named `no` or `010` keeps that name. */
function membersOf(
  file: SourceFile,
  node: YamlNode | undefined,
  what: string,
  parseName: (text: string, offset: number) => string,
): Map<string, Member> {
  const members = new Map<string, Member>();
  if (!node || isNull(node)) return members;
  if (node.kind !== "map") {
    file.error(node.offset, `this must be a map of each ${what} by its name`, EXAMPLE);
    return members;
  }
  for (const { key: typed, value } of node.members.values()) {
    const key: YamlScalar = { ...typed, type: "str", text: typed.text.trim() };
    eachText(file, key, `rename the ${what}`, (text, offset) => {
      const name = parseName(text, offset);
      if (members.has(name))
        throw invalid(`the ${what} ${quoted(text)} is repeated, since letter case does not count`);
      members.set(name, { key, value });
    });
  }
  return members;
}

function invalid(message: string): BootsealError {
  return new BootsealError("invalid-catalog", message);
}
