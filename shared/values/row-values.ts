import { quoted } from "../errors.ts";
import { likelyMeant } from "../likely-meant.ts";
import { limits } from "../limits.ts";
import type { SourceFile } from "../source-file.ts";
import type { YamlNode } from "../yaml/read.ts";
import type { YamlScalar } from "../yaml/read-scalar.ts";
import { portableJson } from "../yaml/spelling.ts";
import type { Placeholder } from "./placeholders.ts";
import { MOST_SUGGESTIONS, type TableRow } from "./tables.ts";

// YAML gives other spellings a type too, but their authors mostly mean text: Norway's code `no`,
// the rack `010`, the version `22.10`.
const PLAIN_MEANING = /^(?:true|false|null|~|-?(?:0|[1-9]\d*)(?:\.(?:0|\d*[1-9]))?)$/i;

/** Ends the filling of a layer whose values have made it too large. */
export class Overfilled extends Error {}

/**
 * Gives one row's values to one file, and reports to that file where a value will not do. No message
 * quotes a value, since it may be a secret.
 */
export class RowValues {
  readonly #row: TableRow;
  readonly #file: SourceFile;
  #room = limits.layerBytes;

  constructor(row: TableRow, file: SourceFile) {
    this.#row = row;
    this.#file = file;
  }

  /** The value as it is written, for a place inside a longer string. */
  text(placeholder: Placeholder): YamlScalar | undefined {
    const value = this.node(placeholder);
    if (!value) return undefined;
    if (value.kind === "scalar" && value.type !== "null") return this.#spend(value);
    const what = value.kind === "scalar" ? "null" : `a ${value.kind}`;
    return this.refuse(placeholder, `is ${what}, which cannot be part of a text`, "make it text");
  }

  /** The value with its type, as JSON, which YAML reads too. */
  json(placeholder: Placeholder, value: YamlNode): string {
    this.#spend(value);
    if (value.kind === "list")
      return `[${value.items.map((item) => this.json(placeholder, item)).join(", ")}]`;
    if (value.kind === "map") {
      const members = Array.from(
        value.members.values(),
        ({ key, value: inner }) =>
          `${portableJson(this.#spend(key).text)}: ${this.json(placeholder, inner)}`,
      );
      return `{${members.join(", ")}}`;
    }
    if (value.type === "str") return portableJson(value.text);
    if (!hasPlainMeaning(value)) {
      const fix = "put it in quotes if it is text, or else write true, false or a plain number";
      this.refuse(placeholder, "is not read by YAML as it is written", fix, value);
    }
    return value.type === "null" ? "null" : value.text.toLowerCase();
  }

  node({ name, offset }: Placeholder): YamlNode | undefined {
    if (name === undefined) {
      // biome-ignore lint/suspicious/noTemplateCurlyInString: this is the syntax of a placeholder.
      const fix = "write ${{ name }}, with no expression in it, or $${{ to keep these characters";
      this.#file.error(offset, "this is not a placeholder", fix);
      return undefined;
    }
    const value = this.#row.values.get(name);
    const isBlank = value?.kind === "scalar" && value.type === "null" && !value.text;
    if (value && !isBlank) return value;
    const suggests = !value && this.#file.problems.length < MOST_SUGGESTIONS;
    const meant = suggests && likelyMeant(name, [...this.#row.values.keys()]);
    const fix = `add it to the row at ${this.#row.placeOf()}${meant ? `, or did you mean "${meant}"?` : ""}`;
    this.#file.error(offset, `the row has no value ${quoted(name)}`, fix);
    return undefined;
  }

  refuse(
    { name = "", offset }: Placeholder,
    fault: string,
    fix: string,
    value = this.#row.values.get(name),
  ): undefined {
    const message = `the value ${quoted(name)} ${fault}`;
    this.#file.error(offset, message, `at ${this.#row.placeOf(value)}, ${fix}`);
  }

  /** A small file could use a large value many times, so this counts before any text is joined. */
  #spend<Node extends YamlNode>(node: Node): Node {
    this.#room -= 1 + (node.kind === "scalar" ? node.text.length : 0);
    if (this.#room < 0) throw new Overfilled();
    return node;
  }
}

export function hasPlainMeaning({ type, text }: YamlScalar): boolean {
  return type !== "binary" && PLAIN_MEANING.test(text);
}
