import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { marked } from "../support/catalog.ts";
import { createClient } from "../support/client.ts";
import { codeBlock } from "../support/docs.ts";
import { OFFLINE_WRANGLER, startCloudflare, WRANGLER } from "../support/hosts/cloudflare.ts";
import { makeKeys } from "../support/keys.ts";
import { ROOT, run } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";
import { settingsReadOn } from "./settings-read.ts";
import { ORIGINS } from "./tools.ts";

const COMMANDS = codeBlock("docs/deploy-cloudflare.md", "wrangler deploy").trim().split("&&");

describe.each(Object.keys(ORIGINS))("from %s", async (origin) => {
  const [cwd, keys] = await Promise.all([ORIGINS[origin](), makeKeys()]);
  const env = { ...OFFLINE_WRANGLER, XDG_CONFIG_HOME: await scratchFolder("wrangler") };

  test.each(COMMANDS)(
    "the guide's command %# would deploy the tested bundle, with exactly the settings that it reads",
    async (command) => {
      const out = await scratchFolder("bundle");
      const args = command
        .replace("keys/broker/secrets.json", '"$SECRETS"')
        .replace("npx wrangler", '"$@"');
      const { code, stdout, stderr } = await run(
        ["sh", "-c", `${args} --dry-run --outdir "$OUT"`, "-", ...WRANGLER],
        { cwd, env: { ...env, SECRETS: keys.paths.secrets, OUT: out } },
      );
      expect(stdout).toMatch(/env\.BOOTSEAL_BUCKET \(bootseal\)/);
      expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
      expect(stdout.match(/(?<=env\.)\w+/g).sort()).toEqual(settingsReadOn("cloudflare"));
      const bundle = await readFile(join(ROOT, "dist/cloudflare/worker.js"));
      expect(bundle.equals(await readFile(join(out, "worker.js")))).toBe(true);
      for (const name of ["LICENSE.txt", "THIRD-PARTY-NOTICES.txt"])
        expect(await readFile(join(out, name))).toEqual(
          await readFile(join(ROOT, "dist/cloudflare", name)),
        );
    },
  );

  test("nothing that would store a request's URL is on", async () => {
    const config = JSON.stringify(join(cwd, "wrangler.toml"));
    const script = `console.log(JSON.stringify(require("wrangler").unstable_readConfig({ config: ${config} })))`;
    const { observability, logpush, tail_consumers } = JSON.parse(
      (await run([process.execPath, "-e", script], { env })).stdout,
    );
    expect({ observability, logpush, tail_consumers }).toEqual({
      observability: {
        enabled: false,
        logs: { enabled: false, invocation_logs: false },
        traces: { enabled: false },
      },
    });
  });

  test("in workerd it serves, with seed URLs closed", async () => {
    await using worker = await startCloudflare(keys.secrets, cwd);
    const broker = createClient(worker.url, keys);
    await broker.publish(marked("deployed"));
    expect(await broker.text("/vendor-data?os=a")).toContain("deployed");
    expect((await broker.request("/seed/a.b/meta-data")).status).toBe(403);
  });
});
