import { SourceFile } from "../../../source-file.ts";
import { member, readYaml, textOf, walk, type YamlNode } from "../../../yaml/read.ts";
import { breaksPyYaml } from "../../../yaml/read-scalar.ts";

/** Checks the outline only, and returns the text as saved on Linux. cloud-init reads the rest. */
export function checkNetworkConfig(text: string): SourceFile {
  const file = new SourceFile("networkConfig", text);
  const root = readYaml(file);
  if (!root || file.text.trim() === "") return file;
  const network = member(root, "network") ?? root;
  const version = member(network, "version");
  if (textOf(member(network, "config")) !== "disabled") checkVersion(file, version);
  walk(root, (node, keys) => {
    if (node.kind !== "scalar") return;
    // An all-digit MAC address such as 52:54:00:12:34:00 is a base-60 number to PyYAML.
    const isMisreadMac = node.type === "int" && /^mac_?address$/.test(keys.at(-1) ?? "");
    if (isMisreadMac || breaksPyYaml(node))
      file.error(node.offset, "cloud-init would misread this", "put it in quotes");
  });
  return file;
}

/** cloud-init compares the version with the numbers 1 and 2, so 2.0 will do and "2" will not. */
function checkVersion(file: SourceFile, version: YamlNode | undefined): void {
  const number = Number(textOf(version));
  if (version?.kind !== "scalar" || (number !== 1 && number !== 2)) {
    const fix = "start it with version: 1 or version: 2";
    file.error(version?.offset ?? 0, "this is not a network-config", fix);
  } else if (version.type === "str") {
    const message = "cloud-init takes the version only as a number, and would set up no network";
    file.error(version.offset, message, `write version: ${number}, without quotes`);
  }
}
