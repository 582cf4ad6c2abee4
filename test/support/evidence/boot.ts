import { createHash } from "node:crypto";

export const sha256 = (...parts) =>
  createHash("sha256")
    .update(Buffer.concat(parts.map((it) => Buffer.from(it))))
    .digest();
export const extended = (digests) => digests.reduce((pcr, it) => sha256(pcr, it), Buffer.alloc(32));

export const CALLING = sha256("Calling EFI Application from Boot Option");
export const RETURNING = sha256("Returning from EFI Application from Boot Option");
export const SEPARATOR = sha256([0, 0, 0, 0]);
export const [UKI, KERNEL] = [sha256("an image"), sha256("its kernel")];
export const OTHER = sha256("something else");
export const IMAGE_PIN = extended([UKI, KERNEL]).toString("hex");

/** The digests that a boot extends into each PCR. */
export const GOOD_BOOT = { 2: [SEPARATOR], 4: [CALLING, SEPARATOR, UKI, KERNEL] };

const u32 = (value) => Buffer.from(Uint32Array.of(value).buffer);
const hex = (text) => Buffer.from(text, "hex");

export function event(pcr, digest, type = 0x80000003, description = "an event") {
  const digests = [u32(2), hex("0400"), Buffer.alloc(20), hex("0b00"), digest];
  return Buffer.concat([
    u32(pcr),
    u32(type),
    ...digests,
    u32(description.length),
    Buffer.from(description),
  ]);
}

/** Writes a boot's event log, with a SHA-1 bank and a SHA-256 bank. */
export function eventLogOf(boot) {
  const banks = [u32(2), hex("04001400"), hex("0b002000"), hex("00")];
  const header = Buffer.concat([
    Buffer.from("Spec ID Event03\0"),
    hex("0000000000020002"),
    ...banks,
  ]);
  const events = Object.entries(boot).flatMap(([pcr, all]) =>
    all.map((it) => event(Number(pcr), it)),
  );
  return Buffer.concat([u32(0), u32(3), Buffer.alloc(20), u32(header.length), header, ...events]);
}

/** Writes evidence as the agent sends it. */
export function credentialOf(preset, fields) {
  const encoded = Object.entries(fields).map(([name, it]) => [
    name,
    Buffer.from(it).toString("base64"),
  ]);
  return JSON.stringify({ preset, ...Object.fromEntries(encoded) });
}
