import { toQuery } from "../../shared/selector/selector.ts";
import type { CallOptions } from "./retry.ts";
import { type ApiRequest, refuseMap, type Send } from "./transport.ts";
import type { InstanceFilter, InstanceSummary, QueryOf, ReplyOf } from "./types.ts";

type ListId = "listRevisions" | "listChannels" | "listInstances" | "listObjects";

const PAGE_SIZE = 1000;

/** Yields the pages of a list, and asks for each only once the one before has been read. */
export async function* pages<Id extends ListId>(
  send: Send,
  id: Id,
  request: ApiRequest<Id>,
  options: CallOptions | undefined,
): AsyncGenerator<ReplyOf<Id>> {
  let cursor: string | undefined;
  do {
    const query = { ...request.query, limit: PAGE_SIZE, cursor } as QueryOf<Id>;
    const page = await send(id, { ...request, query }, options);
    yield page;
    cursor = (page as ReplyOf<ListId>).cursor;
  } while (cursor);
}

/** Yields each instance that passes a filter once, though the pages may repeat one that changes. */
export async function* search(
  send: Send,
  { labels, ...fields }: InstanceFilter,
  view: "summary" | undefined,
  options: CallOptions | undefined,
): AsyncGenerator<{ id: string; summary: InstanceSummary | undefined }> {
  refuseMap(labels);
  const query = { ...fields, ...toQuery({ labels }), view };
  const seen = new Set<string>();
  for await (const page of pages(send, "listInstances", { query }, options)) {
    const summaries = new Map(page.summaries?.map((it) => [it.id, it]));
    for (const id of page.instances) {
      if (!seen.has(id)) yield { id, summary: summaries.get(id) };
      seen.add(id);
    }
  }
}
