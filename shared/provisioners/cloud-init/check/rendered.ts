import type { LayerFile } from "../../../catalog/catalog.ts";
import { SourceFile } from "../../../source-file.ts";
import { readYaml } from "../../../yaml/read.ts";
import { checkCloudConfig } from "./cloud-config.ts";
import { firstRendering } from "./first-rendering.ts";
import { codeName, type Tag } from "./jinja.ts";
import { checkScripts } from "./shell.ts";

// PyYAML refuses these wherever they are, or takes them for line breaks.
const NOT_YAML = /(?![\t\n\r])[\p{Cc}\u2028\u2029\ufffe\uffff]/u;
const SYNTAX_ERROR = /^(?:invalid YAML|shell syntax error)/;

/**
 * Checks one text that a template could render to, and reports its syntax errors at the template's
 * lines. They are only warnings if the guest's values and conditions could mend them.
 */
export function checkRendered(
  template: SourceFile,
  kind: LayerFile["kind"],
  tags: Tag[],
  bodyStart: number,
  check: (rendered: SourceFile) => void,
): void {
  if (kind === "cloud-config") checkCharacters(template, tags);
  const { text, lineStarts } = firstRendering(template.text, tags, bodyStart);
  const stray = (kind === "script" ? /^\s+#!/ : /^\s*(?:\ufeff|---)/).exec(text);
  if (stray) {
    const fix = "remove what comes before its header, or trim it with -%}";
    template.error(bodyStart, "the guest would not know what this template renders", fix);
  }
  // A value on a line of its own may render to whole lines of YAML or shell, which nothing can
  // check.
  if (template.failed || tags.some((tag) => isValueOnOwnLine(template.text, tag))) return;

  const rendered = new SourceFile(template.path, text, template.allowance);
  check(rendered);
  // Statements, strings and calls can change the text's syntax. A plain variable is taken not to.
  const isSure = !tags.some(
    ({ kind, tokens }) => kind === "statement" || /["'(]/.test(`${tokens}`),
  );
  for (const { severity, line, message, fix } of rendered.problems) {
    if (!SYNTAX_ERROR.test(message)) continue;
    const offset = lineStarts[line - 1] ?? template.text.length - 1;
    if (isSure && severity === "error") template.error(offset, message, fix);
    else template.warn(offset, `when every condition holds, this renders to ${message}`, fix);
  }
}

export function checkRenderedConfig(source: SourceFile): void {
  const tree = readYaml(source);
  const content = JSON.stringify(tree ? checkCloudConfig(source, tree) : {});
  checkScripts([{ source, compiled: { name: "", kind: "cloud-config", content } }]);
}

/** A plain cloud-config is served with these characters escaped, but a template goes as it is. */
function checkCharacters(template: SourceFile, tags: Tag[]): void {
  for (let index = 0; index <= tags.length; index++) {
    const from = tags[index - 1]?.end ?? 0;
    const found = NOT_YAML.exec(template.text.slice(from, tags[index]?.start));
    if (!found) continue;
    const message = `cloud-init would drop this template: YAML cannot hold the character ${codeName(found[0].charCodeAt(0))}`;
    template.error(
      from + found.index,
      message,
      "remove it, or write it as an escape in double quotes",
    );
    return;
  }
}

function isValueOnOwnLine(text: string, { kind, start, end }: Tag): boolean {
  const before = text.slice(Math.max(start - 256, 0), start);
  const after = text.slice(end, end + 256);
  return kind === "value" && /(?:\n|%\})[ \t]*$/.test(before) && /^[ \t]*(?:\n|\{%|$)/.test(after);
}
