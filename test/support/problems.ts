import { check } from "./check.ts";

/** Checks a layer of one file. Each problem reads "SEVERITY LINE: MESSAGE; FIX". */
export async function problemsOf(name, content, manifest = "") {
  const { problems } = await check({ "a/layer.yaml": manifest, [`a/${name}`]: content });
  return problems.map(
    ({ severity, line, message, fix }) => `${severity} ${line}: ${message}; ${fix}`,
  );
}
