import { fetchReply, type Reply } from "../reply.ts";
import type { Settings } from "../settings.ts";
import { withHostLabels } from "./host-labels.ts";
import { keep, readKept, resume, writeStatus } from "./kept-reply.ts";

// cloud-init gives this id to a boot in which it found no cloud. The real instance is likely to be
// back at the next boot, so its kept reply is not replaced.
const NO_DATASOURCE = "iid-datasource-none";

/**
 * Returns the image's verified vendor-data. It is fetched once for each instance id that the
 * cloud's own datasource reports, and kept for later boots.
 */
export async function besideVendorData(settings: Settings, cloudInstance: string): Promise<Reply> {
  const kept = await readKept("beside");
  if (kept?.cloudInstance === cloudInstance) return resume(kept);
  try {
    const reply = await fetchReply(await withHostLabels(settings));
    if (!kept || cloudInstance !== NO_DATASOURCE) await keep({ ...reply, cloudInstance });
    return reply;
  } catch (error) {
    await writeStatus(undefined, error);
    throw error;
  }
}
