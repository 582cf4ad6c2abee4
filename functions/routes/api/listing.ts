import * as z from "zod";
import { type Kind, LAYOUT } from "../../../shared/store/layout.ts";
import type { ObjectStore } from "../../../shared/store/object-store.ts";
import { type Operation, operation } from "./operation.ts";

export const pageQuery = z.strictObject({
  limit: z.coerce.number().int().min(1).max(1000).default(100),
  cursor: z.string().min(1).max(4096).optional().describe("From the previous page."),
});

export const cursorField = z
  .string()
  .optional()
  .describe("Present while there may be more, even on an empty page.");

/**
 * Makes the call that lists one kind of object by name, a page at a time. The path is that kind's
 * own, and the reply's field has its name. A path with a `{kind}` lists any, as `names`.
 */
export function listing(
  field: Kind | "names",
  definition: Pick<Operation<{ kind: Kind }>, "id" | "path" | "summary" | "scopes" | "params">,
): Operation {
  return operation({
    ...definition,
    method: "get",
    query: pageQuery,
    statuses: { 200: "A page" },
    reply: z.object({ [field]: z.array(z.string()), cursor: cursorField }),
    async handle({ params, query }, { store }) {
      const kind = field === "names" ? params.kind : field;
      const { names, cursor } = await listPage(store, kind, query);
      return { body: { [field]: names, cursor } };
    },
  });
}

export async function listPage(
  store: ObjectStore,
  kind: Kind,
  page: z.output<typeof pageQuery>,
): Promise<{ names: string[]; cursor: string | undefined }> {
  const { prefix } = LAYOUT[kind];
  const { keys, cursor } = await store.list(prefix, page.limit, page.cursor);
  return { names: keys.map((key) => key.slice(prefix.length)), cursor };
}
