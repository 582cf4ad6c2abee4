import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { outputOf } from "../../support/process.ts";
import { scratchFolder } from "../../support/scratch.ts";

const P256 = "ec -pkeyopt ec_paramgen_curve:P-256";

/**
 * Has openssl make a chain: a CA, perhaps an intermediate one, and a certificate for `names`. Each
 * may be given a `key`, more `args`, and `extensions`. The result suits `startProxy`.
 */
export async function createChain({
  root = {},
  intermediate = undefined,
  leaf = {},
  names = "DNS:localhost",
}) {
  const cwd = await scratchFolder("chain");
  await writeFile(join(cwd, "empty.cnf"), "");
  let issuer = [];
  let chain = "";
  for (const [name, options] of Object.entries({ root, intermediate, leaf })) {
    if (!options) continue;
    const { key = P256, args = "", extensions = [] } = options;
    const role = name === "leaf" ? `subjectAltName=${names}` : "basicConstraints=critical,CA:TRUE";
    const call = `req -config empty.cnf -x509 -noenc -subj /CN=${name} -keyout ${name}.key -out ${name}.pem -newkey ${key} ${args}`;
    const added = [role, ...extensions].flatMap((it) => ["-addext", it]);
    await outputOf(["openssl", ...call.trim().split(" "), ...added, ...issuer], { cwd });
    issuer = ["-CA", `${name}.pem`, "-CAkey", `${name}.key`];
    if (name !== "root") chain = (await readFile(join(cwd, `${name}.pem`), "utf8")) + chain;
  }
  return { ca: join(cwd, "root.pem"), cert: chain, key: await readFile(join(cwd, "leaf.key")) };
}
