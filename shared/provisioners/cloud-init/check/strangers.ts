import type { Stranger } from "../../provisioner.ts";

const IMPORT = "make a layer of it with bootseal init --from FILE, which unpacks it";

/** Each pattern matches the start of a file, or else its name. */
const STRANGERS: (Stranger & { start: RegExp; name?: RegExp })[] = [
  {
    what: "a PowerShell or batch script, for Windows",
    start: /^(?:#ps1|<powershell>|<script>|rem cmd|@echo off)/i,
    name: /\.(?:ps1|cmd|bat)$/i,
    fix: "move it out of the catalog, which serves only cloud-init and Ignition; for PowerShell on Linux, start it with #!/usr/bin/env pwsh",
  },
  { what: "a cloud-config archive", start: /^#cloud-config-archive/i, fix: IMPORT },
  { what: "a MIME document", start: /^(?:Content-Type|MIME-Version):/i, fix: IMPORT },
  {
    what: "a list of URLs to include",
    start: /^#include/i,
    fix: "put the files that it names in the layer, where they are checked and signed",
  },
  {
    what: "a JSON patch",
    start: /^#cloud-config-jsonp/i,
    fix: "write the result as #cloud-config, and list what it overrides under replace in layer.yaml",
  },
  {
    what: "a part handler",
    start: /^#part-handler/i,
    fix: "do its work in a #cloud-boothook, or put it in the image",
  },
];

export function nameStranger(name: string, text: string): Stranger | undefined {
  return STRANGERS.find((it) => it.start.test(text.trimStart()) || it.name?.test(name));
}
