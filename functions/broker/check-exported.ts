import * as z from "zod";
import type { Bytes } from "../../shared/bytes.ts";
import { BootsealError } from "../../shared/errors.ts";
import { parseData } from "../../shared/parse.ts";
import { type Verified, verifyChecksum } from "../../shared/store/checksummed.ts";
import { type Kind, keyOf, type ObjectName } from "../../shared/store/layout.ts";
import { REVISION } from "../../shared/store/revisions.ts";

const revision = z.string().regex(REVISION);

// The checksum shows that an object is as a broker wrote it. These schemas show that it belongs
// under the name that it is imported as.
const SCHEMAS: Record<Kind, (name: string, digest: string) => z.ZodType> = {
  revisions: (name, digest) =>
    z
      .object({ images: z.array(z.unknown()), layers: z.array(z.unknown()) })
      .refine(() => name === digest, "must have its digest as its name"),
  bases: (name, digest) =>
    z.object({}).refine(() => name.endsWith(digest), "must end in its digest"),
  instances: (name) =>
    z.object({
      id: z.literal(name),
      record: z.object({ selector: z.object({}) }),
      parts: z.record(z.string(), z.strictObject({ value: z.unknown() })).optional(),
      seed: z.object({ revision, selector: z.object({}) }),
    }),
  channels: () => z.object({ revision, history: z.array(z.object({ revision })) }),
};

/** Throws `invalid-record` unless the body is what an export holds under this name. */
export async function checkExported(object: ObjectName, body: Bytes): Promise<Verified<unknown>> {
  const exported = await verifyChecksum(keyOf(object), body).catch((error) => {
    const cause = error instanceof BootsealError ? error.cause : "it holds no JSON";
    throw new BootsealError("invalid-record", `the body is not an exported object: ${cause}`);
  });
  const schema = SCHEMAS[object.kind](object.name, exported.digest);
  parseData(schema, exported.value, "invalid-record", "the object");
  return exported;
}
