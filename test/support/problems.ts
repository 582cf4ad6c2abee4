import { check } from "./check.ts";

/** Checks a catalog. Each problem reads "SEVERITY FILE:LINE: MESSAGE; FIX". */
export async function problemsIn(files) {
  const { problems } = await check(files);
  return problems.map((it) => `${it.severity} ${it.file}:${it.line}: ${it.message}; ${it.fix}`);
}

/** Checks a layer of one file. Each problem reads "SEVERITY LINE: MESSAGE; FIX". */
export async function problemsOf(name, content, manifest = "") {
  const { problems } = await check({ "a/layer.yaml": manifest, [`a/${name}`]: content });
  return problems.map(
    ({ severity, line, message, fix }) => `${severity} ${line}: ${message}; ${fix}`,
  );
}
