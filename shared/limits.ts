import { BootsealError } from "./errors.ts";

const KiB = 1024;
const MiB = 1024 * KiB;

export const limits = {
  catalogBytes: 16 * MiB,
  layers: 10_000,
  layerBytes: MiB,
  nameBytes: 255,
  nesting: 64,
  /** How much rendered text the check merges, in search of layers that conflict. */
  renderedBytes: 32 * MiB,
  /** The memory that a broker needs to load a catalog. */
  loadedBytes: 48 * MiB,
  /** What one guest's layers render to. A signed and encrypted reply needs several copies of it. */
  guestBytes: 4 * MiB,
  labels: 32,
  selectorValue: 256,
  userDataBytes: MiB,
  networkConfigBytes: 256 * KiB,
  metaDataBytes: 64 * KiB,
  sshKeys: 256,
  sshKeyBytes: 16 * KiB,
  /** A guest's report, and what it may hold. */
  reportBytes: 64 * KiB,
  failures: 100,
  stepName: 512,
  hostKeys: 16,
  /** Request bodies leave room for JSON's escapes around the limits above. */
  catalogBodyBytes: 40 * MiB,
  instanceBodyBytes: 12 * MiB,
  /** Trustee copies a TDX guest's whole firmware event log into its token. */
  guestBodyBytes: MiB,
  /** A firmware's event log, in a TPM's evidence. */
  eventLogBytes: 512 * KiB,
  /** A request with an instance's token is under 1 KiB. */
  tokenBodyBytes: 16 * KiB,
  /**
   * All the larger bodies that one process holds for callers who have not yet proved anything.
   * Requests for instance data have this much, and reports have as much again.
   */
  anonymousBodiesBytes: 16 * MiB,
  /** Nova's default quotas allow a tenant 830 KiB of user-data and metadata, once escaped. */
  novaBodyBytes: MiB,
  /** The size of one file of Kubernetes objects. */
  manifestBytes: 32 * MiB,
  jwksBytes: MiB,
  /**
   * The size of a reply from Azure's metadata service, or of an ovf-env.xml. Azure allows 64 KiB of
   * tenant data in each.
   */
  azureDocumentBytes: MiB,
  /**
   * This exceeds the largest reply that the other limits allow, once it has been signed and
   * encrypted, each of which adds a round of base64.
   */
  replyBytes: 96 * MiB,
} as const;

export function formatBytes(bytes: number): string {
  if (bytes >= MiB) return `${Number((bytes / MiB).toFixed(1))} MiB`;
  return bytes >= KiB ? `${Number((bytes / KiB).toFixed(1))} KiB` : `${bytes} B`;
}

export function tooLarge(what: string, limit: number): BootsealError {
  return new BootsealError("too-large", `${what} passes the limit of ${formatBytes(limit)}`);
}
