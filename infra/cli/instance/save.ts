import { BootsealError, hasCode } from "../../../shared/errors.ts";
import type { InstanceRecord } from "../../../shared/instances/record.ts";
import type { InstanceView } from "../../../shared/instances/view.ts";
import { apiPath, callApi } from "../api-client.ts";

export interface SaveOptions {
  replace?: boolean;
}

/** Creates the instance. It writes over one that exists only if the options ask for that. */
export async function saveRecord(
  id: string,
  body: InstanceRecord,
  { replace }: SaveOptions,
): Promise<InstanceView> {
  const path = apiPath`/v1/instances/${id}`;
  // The id may be passing to another tenant, whose data the old seed URL must never serve.
  if (replace) return callApi(`${path}/replace`, { method: "POST", body });
  try {
    return await callApi(path, { method: "PUT", body, headers: { "if-none-match": "*" } });
  } catch (error) {
    if (!hasCode(error, "precondition-failed")) throw error;
    throw new BootsealError("conflict", `${id} exists, and was not changed`, {
      faults: [
        { field: "To change some fields", message: `bootseal instance update ${id}` },
        { field: "To provision a fresh disk", message: `bootseal instance rebuild ${id}` },
        { field: "To give the id to another tenant", message: "add --replace" },
        { field: "If only its token was lost", message: `bootseal instance token ${id}` },
      ],
    });
  }
}
