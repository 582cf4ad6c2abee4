import type { LayerFile } from "../../../catalog/catalog.ts";
import type { SourceFile } from "../../../source-file.ts";
import { readYaml } from "../../../yaml/read.ts";
import type { CheckedFile } from "../../provisioner.ts";
import { checkCloudConfig, checkModuleKeys } from "./cloud-config.ts";
import { readTags } from "./jinja.ts";
import { warnOfReboot } from "./reboot.ts";
import { checkRendered, checkRenderedConfig } from "./rendered.ts";
import { checkScripts } from "./shell.ts";
import { sketchOf, withoutJinja } from "./template.ts";

const JINJA_HEADER = /^## ?template: ?jinja[ \t]*(?:\n|$)/i;
const BOOTHOOK_HEADER = /^#cloud-boothook\s*/i;

/** cloud-init knows a file by its first line that is not blank, in any letter case. */
export function isCloudInitFile(text: string): boolean {
  return JINJA_HEADER.test(text.trimStart()) || kindOf(text.trimStart()) !== undefined;
}

export function checkLayerFile(name: string, source: SourceFile): CheckedFile {
  const text = source.text.trimStart();
  if (JINJA_HEADER.test(text)) return checkTemplate(name, source, text.replace(JINJA_HEADER, ""));
  const kind = kindOf(text);
  if (!kind) return { source };
  if (kind === "cloud-config") {
    const tree = readYaml(source);
    const config = tree ? checkCloudConfig(source, tree) : {};
    return { source, tree, config, compiled: { name, kind, content: JSON.stringify(config) } };
  }
  warnOfReboot(source);
  return { source, compiled: { name, kind, content: toScript(text) } };
}

/** Drops a boothook's header. cloud-init cannot run one that names no interpreter. */
function toScript(text: string): string {
  const script = text.replace(BOOTHOOK_HEADER, "");
  return script.startsWith("#!") ? script : `#!/bin/sh\n${script}`;
}

function checkTemplate(name: string, source: SourceFile, body: string): CheckedFile {
  const tags = readTags(source);
  if (!tags) return { source };
  const kind = kindOf(withoutJinja(body).trimStart());
  if (!kind) {
    source.error(
      0,
      "this template does not say what it renders",
      "follow its header with #cloud-config or #!",
    );
    return { source };
  }
  if (kind === "boothook") {
    source.warn(
      0,
      "cloud-init before 24.4 skips a jinja boothook",
      "match only releases that have 24.4 or later",
    );
  }
  const bodyStart = source.text.length - body.trimStart().length;
  checkRendered(source, kind, tags, bodyStart, (rendered) => {
    const text = rendered.text.trimStart();
    if (kind === "cloud-config") return checkRenderedConfig(rendered);
    const content = kind === "boothook" ? toScript(text) : text;
    checkScripts([{ source: rendered, compiled: { name, kind, content } }]);
  });
  const tree = kind === "cloud-config" ? sketchOf(source) : undefined;
  if (tree) checkModuleKeys(source, tree);
  if (kind !== "cloud-config") warnOfReboot(source);
  const content = `## template: jinja\n${body.trimStart()}`;
  return { source, tree, compiled: { name, kind, jinja: true, content } };
}

function kindOf(text: string): Exclude<LayerFile["kind"], "ignition"> | undefined {
  // YAML formatters put a document marker above the header.
  if (/^(?:---\s+)?#cloud-config(?![\w-])/i.test(text)) return "cloud-config";
  if (BOOTHOOK_HEADER.test(text)) return "boothook";
  return text.startsWith("#!") ? "script" : undefined;
}
