import { type Issuer, refuseAttestation } from "../attestation/issuer.ts";
import {
  hopelessPinFault,
  measurementFault,
  pinningFault,
  withDefaultPins,
} from "../attestation/measurement.ts";
import type { Attestation } from "../attestation/verify.ts";
import { BootsealError, type Fault, quoted } from "../errors.ts";
import type { ObjectStore } from "../store/object-store.ts";
import type { Instance } from "./instance.ts";
import type { InstanceRecord } from "./record.ts";
import { findInstance } from "./storage/read.ts";

/**
 * Finds the instance that an attestation names. The error is the same for an unknown id, another
 * delivery and another issuer, so that it reveals nothing.
 */
export async function openAttestedInstance(
  store: ObjectStore,
  { issuer, id, measurements }: Attestation,
): Promise<Instance> {
  const instance = (await findInstance(store, id))?.value;
  // Two issuers may vouch for one id, and only the one that the record names counts.
  if (
    instance?.record.delivery !== "attested" ||
    instance.record.attestation?.issuer !== issuer.name
  ) {
    // Most clouds tell a VM's id only once it is starting.
    const message = `no instance ${id} is registered with issuer ${issuer.name} yet; try again`;
    throw new BootsealError("not-registered", message);
  }
  const pins = instance.record.attestation.measurement ?? {};
  // The issuer may have lost its own pins since the record was accepted.
  const fault =
    pinningFault(issuer, pins) ??
    measurementFault(issuer, withDefaultPins(issuer, pins), measurements);
  return fault ? refuseAttestation(fault) : instance;
}

/** Says why an attested record could never be served, or would be served to any image at all. */
export function attestationFault(
  issuers: Issuer[],
  id: string,
  { delivery, attestation }: InstanceRecord,
): Fault | undefined {
  if (delivery !== "attested")
    return (
      attestation && {
        field: "attestation",
        message: "only attested delivery checks an attestation",
      }
    );
  const issuer = issuers.find(({ name }) => name === attestation?.issuer);
  if (!issuer) {
    const names = issuers.map(({ name }) => quoted(name)).join(", ") || "none";
    const message = `an attested record must name an issuer in BOOTSEAL_ATTESTATION, which has ${names}`;
    return { field: "attestation.issuer", message };
  }
  const idFault = issuer.idFault(id);
  if (idFault) return { field: "id", message: idFault };
  const pins = attestation?.measurement ?? {};
  const message = pinningFault(issuer, pins) ?? hopelessPinFault(issuer, pins);
  return message ? { field: "attestation.measurement", message } : undefined;
}
