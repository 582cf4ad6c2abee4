import * as z from "zod";
import { PROBLEM_CODES } from "../../../shared/errors.ts";
import { healthSchema } from "../../../shared/instances/health.ts";
import { instanceRecordSchema } from "../../../shared/instances/record.ts";
import { failureSchema } from "../../../shared/instances/report.ts";
import { instanceSummarySchema, instanceViewSchema } from "../../../shared/instances/view.ts";
import { warningSchema } from "../../../shared/instances/warnings.ts";
import { problemSchema } from "../../../shared/problem.ts";

/** The schemas that the OpenAPI names. Generated clients use these names, so they are stable. */
export const NAMES = z.registry<{ id: string }>();

export function named<Schema extends z.core.$ZodType>(id: string, schema: Schema): Schema {
  NAMES.add<z.core.$ZodType>(schema, { id });
  return schema;
}

export const faultSchema = named("Fault", problemSchema.shape.errors.def.innerType.def.element);
named(
  "Problem",
  z.object({
    ...problemSchema.shape,
    code: named("ProblemCode", z.enum(PROBLEM_CODES).describe("Stable; switch on this.")),
  }),
);

// These are named here and not where they are defined, since a guest's request loads some of them.
named("InstanceRecord", instanceRecordSchema);
named("Selector", instanceRecordSchema.shape.selector);
named("Delivery", instanceRecordSchema.shape.delivery);
named("Instance", instanceViewSchema);
named("InstanceStatus", instanceViewSchema.shape.status);
named("InstanceState", instanceViewSchema.shape.status.shape.state);
named("Content", instanceViewSchema.shape.userData.unwrap());
named("InstanceSummary", instanceSummarySchema);
named("Failure", failureSchema);
named("Warning", warningSchema);
named("Health", healthSchema);
