// The package's public interface. Each export is documented where it is defined.
export { BootsealError, type ErrorCode, type Fault, type RefusalCode } from "../shared/errors.ts";
export type { Query } from "../shared/selector/selector.ts";
export type { ImageClaims, InstanceClaims } from "../shared/signing/claims.ts";
export { createRecipient } from "../shared/signing/encrypt.ts";
export { parseTrust, type Trust } from "../shared/signing/keyset.ts";
export { type Verified, verifyImageData, verifyInstanceData } from "../shared/signing/verify.ts";
export type { Problem } from "../shared/source-file.ts";
export type { ObjectStore } from "../shared/store/object-store.ts";
export type { LogLine } from "./broker/context.ts";
export type { CatalogCheck, CheckOptions } from "./checker/result.ts";
export { BootsealClient } from "./client/client.ts";
export type { CallOptions, WaitOptions } from "./client/retry.ts";
export type { ClientOptions, WriteOptions } from "./client/transport.ts";
export type {
  Channel,
  Health,
  Instance,
  InstanceFilter,
  InstancePatch,
  InstanceRecord,
  InstanceSummary,
  Revision,
  UserData,
} from "./client/types.ts";
export type { Broker, BrokerOptions } from "./create-broker.ts";
export { checkCatalog, createBroker } from "./on-demand.ts";
