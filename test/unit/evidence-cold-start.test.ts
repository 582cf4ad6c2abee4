import { build } from "esbuild";
import { expect, test } from "vitest";
import { BUNDLES } from "../../infra/build/bundles.ts";
import { ROOT } from "../support/process.ts";

test("only the check of an SEV-SNP report loads the X.509 library", async () => {
  const options = { absWorkingDir: ROOT, outdir: "unwritten", write: false, metafile: true };
  const { metafile } = await build({ ...BUNDLES["dist/cloudflare"], ...options });
  const files = Object.entries(metafile.inputs);
  // A set's loop also visits what is added to it, so this gathers the importers of importers.
  const loaders = new Set(
    files.map(([file]) => file).filter((file) => /@peculiar|asn1js/.test(file)),
  );
  for (const loader of loaders)
    for (const [file, { imports }] of files)
      if (imports.some(({ path, kind }) => path === loader && kind !== "dynamic-import"))
        loaders.add(file);
  expect([...loaders].filter((file) => !file.includes("node_modules")).sort()).toEqual(
    ["certificate", "chain", "verify"].map((it) => `shared/attestation/sev-snp/${it}.ts`),
  );
});
