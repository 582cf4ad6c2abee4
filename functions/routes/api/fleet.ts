import * as z from "zod";
import { healthOf, healthSchema } from "../../../shared/instances/health.ts";
import { STATES } from "../../../shared/instances/life.ts";
import { searchInstances } from "../../../shared/instances/search.ts";
import { enrolAll } from "../../../shared/instances/storage/enrol.ts";
import { instanceSummarySchema, summarize } from "../../../shared/instances/view.ts";
import { LABEL_PREFIX, parseSelector } from "../../../shared/selector/selector.ts";
import { requireRevision } from "../../../shared/store/revisions.ts";
import { cursorField, listPage, pageQuery } from "./listing.ts";
import { named } from "./names.ts";
import { operation } from "./operation.ts";
import { revisionField } from "./revisions.ts";

const filterValue = z.string().trim().min(1, "must not be empty");
const searchFields = {
  ...pageQuery.shape,
  state: z.string().toLowerCase().pipe(z.enum(STATES)).optional(),
  revision: revisionField.optional(),
  os: filterValue.optional().describe("Each label.NAME=VALUE filters in the same way."),
  view: z.literal("summary").optional().describe("Add a row for each instance."),
};
const searchQuery = z
  .object(searchFields)
  .catchall(filterValue)
  .superRefine((query, context) => {
    const keys = Object.keys(query).filter(
      (name) => !Object.hasOwn(searchFields, name) && !name.startsWith(LABEL_PREFIX),
    );
    if (keys.length > 0) context.addIssue({ code: "unrecognized_keys", keys, input: query });
  });

const listInstances = operation({
  id: "listInstances",
  summary: "List the ids of the instances that pass every filter. Each page is in order.",
  scopes: ["read", "instances"],
  query: searchQuery,
  statuses: { 200: "A page" },
  reply: named(
    "InstancePage",
    z.object({
      instances: z.array(z.string()),
      summaries: z.array(instanceSummarySchema).optional().describe("A damaged instance has none."),
      cursor: cursorField,
    }),
  ),
  async handle({ query }, services) {
    const { store, settings } = services;
    const { limit, cursor, state, revision, view, ...fields } = query;
    const { values } = parseSelector(Object.entries(fields as Record<string, string>));
    if (!state && !revision && !view && values.size === 0) {
      const { names, cursor: next } = await listPage(store, "instances", query);
      return { body: { instances: names, cursor: next } };
    }
    if (state || revision) await enrolAll(services);
    const filter = { state, revision, values, defaults: settings.defaultLabels };
    const { found, cursor: next } = await searchInstances(store, filter, limit, cursor);
    const summaries =
      view && found.flatMap(({ instance }) => (instance ? summarize(instance) : []));
    return { body: { instances: found.map(({ id }) => id), summaries, cursor: next } };
  },
});

const getHealth = operation({
  id: "getRevisionHealth",
  summary: "Count how the boots of a revision went, by image.",
  scopes: ["read", "publish", "instances"],
  params: z.object({ revision: revisionField }),
  statuses: { 200: "The counts" },
  reply: healthSchema,
  async handle({ params: { revision }, log }, services) {
    log.revision = revision;
    await requireRevision(services.store, revision);
    await enrolAll(services);
    return { body: await healthOf(services.store, revision) };
  },
});

export const fleetOperations = [listInstances, getHealth];
