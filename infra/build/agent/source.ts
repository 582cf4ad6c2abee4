import { hash } from "node:crypto";
import { globSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";

export const ENTRY = "infra/guest/commands/bin.ts";
const NATIVE = "infra/guest/native";

/** The modules that the compiled agent does without, and the files that it gets in their place. */
const STAND_INS: Record<string, string> = {
  jose: `${NATIVE}/jose.ts`,
  "zod/mini": `${NATIVE}/zod.ts`,
  "zod/v4/core": `${NATIVE}/zod.ts`,
  "@rgrove/parse-xml": `${NATIVE}/parse-xml.ts`,
  "shared/bytes.ts": `${NATIVE}/bytes.ts`,
  "infra/guest/v8.ts": `${NATIVE}/v8.ts`,
};

const read = (path: string): string => readFileSync(path, "utf8");

/**
 * Returns the files that the compiler reads, by their paths. Only their import lines are changed,
 * since the compiler has no aliases, and can import neither a script nor a field of package.json.
 */
export function agentSource(): Map<string, string> {
  const { version } = JSON.parse(read("package.json"));
  const files = new Map([[ENTRY, ""]]);
  // The loop also visits the files that it adds.
  for (const path of files.keys()) {
    const folder = dirname(path);
    const text = read(path)
      .replace(/^import { version } from ".+\/package\.json";$/m, `const version = "${version}";`)
      .replace(
        /^import (\w+) from "(.+\.sh)";$/gm,
        (_, name, script) => `const ${name} = ${JSON.stringify(read(join(folder, script)))};`,
      )
      .replace(/(?<= from "|\bimport\(")[^"]+(?=";$|"\))/gm, (name) => {
        const own = name.startsWith(".") ? join(folder, name) : undefined;
        const target = STAND_INS[own ?? name] ?? own;
        if (!target) return name;
        if (!files.has(target)) files.set(target, "");
        return `./${relative(folder, target)}`;
      });
    files.set(path, text);
  }
  const { compilerOptions } = JSON.parse(read("tsconfig.json"));
  return files
    .set("tsconfig.json", JSON.stringify({ compilerOptions, files: [ENTRY] }))
    .set("package.json", JSON.stringify({ type: "module" }));
}

/**
 * Returns the folder for the programs of today's source and toolchain. Its name changes with them, so
 * a package never holds a program that is out of date.
 */
export function compiledFolder(): string {
  const recipe = globSync("infra/build/agent/**/*.{ts,json,sh,sed}").sort().map(read);
  const digest = hash("sha256", JSON.stringify([[...agentSource()], recipe]));
  return `.cache/agent.${digest.slice(0, 12)}`;
}
