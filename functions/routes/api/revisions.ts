import * as z from "zod";
import { requireScope } from "../../../shared/access/api-tokens.ts";
import type { DeclaredLabel, Image, Layer } from "../../../shared/catalog/catalog.ts";
import { withholdLayers } from "../../../shared/catalog/withhold.ts";
import { checkCatalog } from "../../../shared/check/catalog.ts";
import { dictionary } from "../../../shared/dictionary.ts";
import { BootsealError } from "../../../shared/errors.ts";
import { enrolIfEmpty } from "../../../shared/instances/storage/enrol.ts";
import { limits } from "../../../shared/limits.ts";
import { isError, toFault } from "../../../shared/source-file.ts";
import { REVISION, requireRevision, saveRevision } from "../../../shared/store/revisions.ts";
import { listing } from "./listing.ts";
import { faultSchema, named } from "./names.ts";
import { operation } from "./operation.ts";

export const revisionField = z.string().regex(REVISION, "must be 64 hex digits");
export const secretsQuery = z.strictObject({
  secrets: z
    .stringbool()
    .default(false)
    .describe("Include private content. Needs the secrets scope."),
});

const MOST_FAULTS = 1000;

/** Describes a piece of a compiled catalog, whose members the OpenAPI does not promise. */
function compiled<Piece>(): z.ZodType<Piece> {
  return z.custom<Piece>().meta({ type: "object", additionalProperties: true });
}

const createRevision = operation({
  id: "createRevision",
  summary: "Check a catalog and store it. No guest sees it until a channel points at it.",
  scopes: ["publish"],
  body: {
    schema: named(
      "CatalogFiles",
      z.strictObject({
        files: dictionary(z.string()).describe("The text of each file, by its path."),
      }),
    ),
    limit: limits.catalogBodyBytes,
  },
  statuses: { 200: "It was already stored", 201: "Stored" },
  reply: named(
    "StoredRevision",
    z.object({
      revision: revisionField,
      warnings: z.array(faultSchema),
    }),
  ),
  async handle({ body, log }, { store, now }) {
    const { catalog, problems } = await checkCatalog(new Map(Object.entries(body.files)));
    if (!catalog) {
      const faults = problems.filter(isError).slice(0, MOST_FAULTS).map(toFault);
      const message = "the catalog failed its check, and was not stored";
      throw new BootsealError("invalid-catalog", message, { faults });
    }
    await enrolIfEmpty(store);
    const { revision, created } = await saveRevision(store, catalog, now());
    log.revision = revision;
    return {
      status: created ? 201 : 200,
      body: { revision, warnings: problems.slice(0, MOST_FAULTS).map(toFault) },
    };
  },
});

const listRevisions = listing("revisions", "RevisionPage", {
  id: "listRevisions",
  summary: "List the stored revisions.",
  // Registering with the start of a revision needs this list.
  scopes: ["read", "publish", "instances"],
});

const getRevision = operation({
  id: "getRevision",
  summary: "Read a compiled catalog. Private layers show only a digest, unless secrets is set.",
  scopes: ["read", "publish", "secrets"],
  params: z.object({ revision: revisionField }),
  query: secretsQuery,
  statuses: { 200: "The catalog" },
  reply: named(
    "Revision",
    z.object({
      revision: revisionField,
      images: z.array(compiled<Image>()),
      tables: z
        .array(compiled<DeclaredLabel>())
        .optional()
        .describe("The labels of values.yaml, with the names of their rows."),
      layers: z.array(compiled<Layer>()),
    }),
  ),
  async handle({ params: { revision }, query, token, log }, { store, openRevision }) {
    if (query.secrets) requireScope(token, ["secrets"]);
    log.revision = revision;
    await requireRevision(store, revision);
    const { images, tables, layers } = (await openRevision(revision)).catalog;
    return {
      body: {
        revision,
        images,
        tables,
        layers: query.secrets ? layers : await withholdLayers(layers),
      },
    };
  },
});

export const revisionOperations = [createRevision, listRevisions, getRevision];
