import type { WithUserData } from "../../../functions/client/types.ts";
import { BootsealError, hasCode } from "../../../shared/errors.ts";
import type { InstanceRecord } from "../../../shared/instances/record.ts";
import type { InstanceView } from "../../../shared/instances/view.ts";
import { api } from "../api-client.ts";

export interface SaveOptions {
  replace?: boolean;
}

/** Records and patch files hold user-data in base64, which the client would take for its text. */
export function forClient<Fields extends { userData?: unknown }>(
  fields: Fields,
): Omit<Fields, "userData"> & WithUserData {
  const { userData } = fields;
  return {
    ...fields,
    userData: typeof userData === "string" ? { base64: userData } : (userData as never),
  };
}

/** Creates the instance. It writes over one that exists only if the options ask for that. */
export async function saveRecord(
  id: string,
  record: InstanceRecord,
  { replace }: SaveOptions,
): Promise<InstanceView> {
  const body = forClient(record);
  // The id may be passing to another tenant, whose data the old seed URL must never serve.
  if (replace) return api().replaceInstance(id, body);
  try {
    return await api().createInstance(id, body);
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
