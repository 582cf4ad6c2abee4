import type { PlatformData } from "../provisioners/provisioner.ts";
import type { Query } from "../selector/selector.ts";
import type { Parts } from "./parts.ts";
import type { InstanceRecord } from "./record.ts";
import type { Report } from "./report.ts";

/** What the store keeps. Its seed is rendered when it is written, so a boot needs no catalog. */
export interface Instance {
  id: string;
  /** The ETag. Every change by the management API makes a new one, and a report does not. */
  version: string;
  /** The record, without the fields that can be large. Those are in `parts`. */
  record: Omit<InstanceRecord, keyof Parts>;
  parts: Parts;
  seed: Pick<Seed, "selector" | "revision" | "layers" | "meta-data">;
  /** The digest of the shared rendering that `parts.rendered` refers to. */
  base?: string | undefined;
  /** The revision lists images, and none of them has this instance's OS. */
  hasUnlistedOs?: true | undefined;
  tokenHash?: string | undefined;
  /** What a verifying guest shows with its report. */
  reportToken?: string | undefined;
  report?: AcceptedReport | undefined;
  /** Once set, only a new token clears this. */
  isSeedClosed?: boolean | undefined;
  /**
   * The token is from format 1, when a seed never closed. Its control plane may still rely on the
   * URL, so a report leaves this seed open.
   */
  hasLastingToken?: true | undefined;
  createdAt: string;
  updatedAt: string;
  /** The names of API tokens. Format 1 did not keep them. */
  createdBy?: string | undefined;
  updatedBy?: string | undefined;
}

interface AcceptedReport {
  content: Report;
  at: string;
  /** What the guest booted. An update may since have changed the record. */
  revision: string;
  selector: Query;
  /** The token has been replaced since, so the next report takes this one's place. */
  isOutdated?: true;
}

/** The platform's data for one instance. */
export interface Seed extends PlatformData {
  selector: Query;
  revision: string;
  layers: string[];
  "meta-data": string;
  "network-config": string;
}
