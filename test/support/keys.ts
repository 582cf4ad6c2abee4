import { initKeys, keyFolder, readSecrets } from "../../infra/cli/keys/key-folder.ts";
import { readText } from "../../infra/files.ts";
import { createApiToken, SCOPES } from "../../shared/access/api-tokens.ts";
import { scratchFolder } from "./scratch.ts";

const ISSUER = "https://boot.example.com";

/** A key folder, the settings that go with it, and one more API token for each scope. */
export async function makeKeys({ days = 365 } = {}) {
  const folder = await scratchFolder("keys");
  const paths = keyFolder(folder);
  await initKeys(paths, ISSUER, days);
  const secrets = await readSecrets(paths);
  const tokens = { admin: (await readText(paths.adminToken)).trim() };
  for (const scope of SCOPES) {
    const { token, entry } = await createApiToken({ name: `only-${scope}`, scopes: [scope] });
    tokens[scope] = token;
    secrets.BOOTSEAL_API_TOKENS += `,${entry}`;
  }
  return { folder, paths, secrets, tokens, trust: JSON.parse(await readText(paths.trust)) };
}
