import * as z from "zod";
import { type Kind, LAYOUT } from "../../../shared/store/layout.ts";
import type { ObjectStore } from "../../../shared/store/object-store.ts";
import type { OperationId } from "./endpoints.ts";
import { named } from "./names.ts";
import type { Operation } from "./operation.ts";

export const pageQuery = z.strictObject({
  limit: z.coerce.number().int().min(1).max(1000).default(100),
  cursor: z.string().min(1).max(4096).optional().describe("From the previous page."),
});

export const cursorField = z
  .string()
  .optional()
  .describe("Present while there may be more, even on an empty page.");

type Page<Field extends string> = Record<Field, string[]> & { cursor?: string | undefined };

/**
 * Makes the call that lists one kind of object by name, a page at a time. The reply's field has the
 * name of that kind. A path with a `{kind}` lists any, as `names`.
 */
export function listing<Id extends OperationId, Field extends Kind | "names">(
  field: Field,
  replyName: string,
  definition: Pick<Operation<Id, { kind: Kind }>, "id" | "summary" | "scopes" | "params">,
): Operation<Id, { kind: Kind }, z.output<typeof pageQuery>, never, Page<Field>> {
  const reply: z.ZodType = z.object({ [field]: z.array(z.string()), cursor: cursorField });
  return {
    ...definition,
    query: pageQuery,
    statuses: { 200: "A page" },
    reply: named(replyName, reply as z.ZodType<Page<Field>>),
    async handle({ params, query }, { store }) {
      const kind = field === "names" ? params.kind : (field as Kind);
      const { names, cursor } = await listPage(store, kind, query);
      return { body: { [field]: names, cursor } as Page<Field> };
    },
  };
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
