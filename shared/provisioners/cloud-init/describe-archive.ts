import { unfoldYaml } from "../../yaml/unfold.ts";
import type { ReadablePart } from "../provisioner.ts";
import type { ArchivePart } from "./archive.ts";
import { withoutJinja } from "./check/template.ts";

const HANDLER_TYPES = ["text/part-handler", "text/x-bootseal"];
const BOOTHOOK_TEMPLATE = /^## template: jinja\s*#cloud-boothook/i;

/**
 * Lays out rendered vendor-data, for when its layers are not at hand: the settings, and then the
 * steps in the order in which they run. The handler's code is left out.
 */
export function describeArchive(vendorData: string): ReadablePart[] {
  const entries: ArchivePart[] = JSON.parse(vendorData.slice(vendorData.indexOf("\n")));
  const { handler = [], own = [] } = Object.groupBy(entries, ({ type }) =>
    HANDLER_TYPES.includes(type) ? "handler" : "own",
  );
  // The templates of cloud-config come before the settings, and in reverse. Scripts come after.
  const configCount = own.findIndex(({ type }) => type === "text/cloud-config") + 1;
  const [settings, ...templates] = own.slice(0, configCount).reverse();
  const { boothook = [], script = [] } = Object.groupBy(own.slice(configCount), (part) =>
    part.type === "text/cloud-boothook" || BOOTHOOK_TEMPLATE.test(withoutJinja(part.content))
      ? "boothook"
      : "script",
  );
  const plan = membersOf(handler.find(({ filename }) => filename.endsWith(".yaml"))?.content);
  const steps = membersOf(plan.get("steps"));
  // The plan gives the scripts' place among the lists. Without a plan, as in a seed that version
  // 0.1.0 stored, this puts them last.
  steps.set("scripts", "");
  return [
    ...yamlPart("settings", "cloud-config", settings?.content.replace(/^.*\n(?:\{\}\n)?/, "")),
    ...templates.map(filePart("template")),
    ...yamlPart("identity", "plan", plan.get("identity")),
    ...boothook.map(filePart("boothook")),
    ...[...steps].flatMap(([name, run]) => {
      if (name === "scripts") return script.map(filePart("script"));
      const [list] = membersOf(membersOf(run).get("config")).values();
      return yamlPart(name, "step", list);
    }),
  ];
}

function yamlPart(name: string, kind: string, yaml: string | undefined): ReadablePart[] {
  return yaml ? [{ name, kind, text: unfoldYaml(yaml) }] : [];
}

function filePart(kind: string): (part: ArchivePart) => ReadablePart {
  return ({ filename, content }) => ({
    name: filename.replace(/^bootseal-\d+-/, ""),
    kind,
    text: content,
  });
}

/**
 * Splits a map from `toYaml` into the text of each block under it. That writes every scalar on one
 * line, so the indent alone shows where a block ends, and each value keeps its spelling.
 */
function membersOf(yaml = ""): Map<string, string> {
  return new Map(
    yaml.split(/(?<=\n)(?=\S)/).flatMap((member) => {
      const [head, key] = /^(\w+):\n/.exec(member) ?? [];
      return head && key ? [[key, member.slice(head.length).replace(/^ {2}/gm, "")]] : [];
    }),
  );
}
