import { checkCatalog } from "../../shared/check/catalog.ts";

export const check = (files) => checkCatalog(new Map(Object.entries(files)));

export async function compile(files) {
  const { catalog, problems } = await check(files);
  if (!catalog) throw new Error(JSON.stringify(problems));
  return catalog;
}
