import * as z from "zod/mini";
import { BootsealError } from "../errors.ts";
import type { Measurements, PinningTerms } from "./measurement.ts";

/** What a credential proves, before it is compared with an instance's record. */
export interface Proof {
  /** The instance that the credential names. */
  id: string;
  measurements: Measurements;
  /**
   * Encrypts a reply so that only the machine with this id can open it. Where a proof has this,
   * anyone could have made the credential, so the reply must never leave without it.
   */
  seal?: (reply: string) => Promise<string>;
}

/** A source of attestations that this broker believes, and the terms on which it does. */
export interface Issuer extends PinningTerms {
  /** What records call this issuer. */
  name: string;
  /** How a credential finds this issuer: a JWT by its `iss`, and evidence by its `preset`. */
  origin: Origin;
  /** Says why no credential could ever prove this id. */
  idFault(id: string): string | undefined;
  /**
   * Checks a credential, which must hold `nonce`, and throws unless it is sound. `now` is in
   * milliseconds.
   */
  verify(credential: string, nonce: string, now: number): Promise<Proof>;
}

export interface Origin {
  field: "iss" | "preset";
  value: string;
}

export const notEmpty = z.minLength(1, "must not be empty");
export const text = z.string("must be text").check(notEmpty);

export function oneOrMore<T extends z.ZodMiniType>(item: T, message: string) {
  return z.union([item, z.array(item).check(z.minLength(1, message))], message);
}

/** The fields that every entry in BOOTSEAL_ATTESTATION has. */
export const commonFields = {
  name: text.check(z.regex(/^[\w.-]{1,64}$/, "must be up to 64 letters, digits, . _ and -")),
  measurement: z.optional(
    z.record(z.string(), oneOrMore(text, "must be text, or a list of texts")),
  ),
};

export function refuseAttestation(reason: string): never {
  throw new BootsealError("attestation-refused", `the attestation is refused: ${reason}`);
}

/** Throws the reason why an entry in BOOTSEAL_ATTESTATION is wrong. */
export function wrongEntry(message: string): never {
  throw new Error(message);
}
