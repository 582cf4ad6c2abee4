import { toBase64 } from "../base64.ts";
import { quoted } from "../errors.ts";

/** The allowed values of each measurement, by name. A measurement is a digest of what was booted. */
type Pins = Record<string, string | string[]>;

/** What a credential proves about a boot, by the name of each measurement. */
export type Measurements = Record<string, unknown>;

/** What is known about one measurement. */
export interface MeasurementForm {
  pattern: RegExp;
  /** Describes the form in an error message. */
  description: string;
  /** The kind of hardware, if only one kind has this measurement. */
  hardware?: string;
  /** What the measurement records, for a refusal to say. */
  meaning?: string;
  /** The pin that applies when neither the issuer nor the record has one. */
  default?: Pins[string];
}

export const SHA_256: MeasurementForm = { pattern: /^[\da-f]{64}$/, description: "64 hex digits" };
export const SHA_384: MeasurementForm = { pattern: /^[\da-f]{96}$/, description: "96 hex digits" };

export interface PinningTerms {
  /** Every measurement that may be pinned, with its form if a preset supplies one. */
  measurementForms: Record<string, MeasurementForm | undefined>;
  /** An image counts as pinned once every name in one of these lists is. */
  mustPin: string[][];
  /** The pins for all of the issuer's instances. A record's own pins can only narrow them. */
  measurement: Pins;
}

export function unknownPinFault(
  { measurementForms }: PinningTerms,
  names: string[],
): string | undefined {
  const unknown = names.find((name) => !Object.hasOwn(measurementForms, name));
  if (unknown === undefined) return undefined;
  return `there is no measurement ${quoted(unknown)}; use ${Object.keys(measurementForms).join(", ")}`;
}

/** Says why the issuer's pins and a record's `own`, taken together, do not pin an image. */
export function pinningFault(issuer: PinningTerms, own: Pins): string | undefined {
  const pinned = Object.keys({ ...issuer.measurement, ...own });
  const unknown = unknownPinFault(issuer, pinned);
  if (unknown || issuer.mustPin.some((names) => names.every((name) => pinned.includes(name))))
    return unknown;
  const choices = issuer.mustPin.map((names) => names.join(" and ")).join(", or ");
  return `the issuer or the record must pin the image, by ${choices}`;
}

/** Says why no credential could match the `own` pins, alone or together with the issuer's. */
export function hopelessPinFault(issuer: PinningTerms, own: Pins): string | undefined {
  for (const [name, allowed] of Object.entries(own)) {
    const form = issuer.measurementForms[name];
    const pins = [allowed].flat();
    const misfit = form && pins.find((pin) => !spellings(pin).some((it) => form.pattern.test(it)));
    if (misfit) return `${name} must be ${form.description}, so ${quoted(misfit)} can never match`;

    const issuerAllows = new Set(allSpellings(issuer.measurement[name] ?? pins));
    if (!allSpellings(pins).some((it) => issuerAllows.has(it)))
      return `the issuer pins ${name} to other values, and a machine must match both pins`;
  }
  const pinned = Object.keys({ ...issuer.measurement, ...own });
  const hardware = new Set(pinned.flatMap((name) => issuer.measurementForms[name]?.hardware ?? []));
  if (hardware.size < 2) return undefined;
  return `the pins ${pinned.join(", ")} mix ${[...hardware].join(" and ")}, and no VM is both`;
}

/** Returns a record's `own` pins, and the default of each measurement that nothing else pins. */
export function withDefaultPins(issuer: PinningTerms, own: Pins): Pins {
  const defaults = Object.entries(issuer.measurementForms).flatMap(([name, form]) =>
    form?.default && !issuer.measurement[name] && !own[name] ? [[name, form.default]] : [],
  );
  return { ...own, ...Object.fromEntries(defaults) };
}

/**
 * Says which pin the measurements fail. The message shows the measured value, which the guest knows
 * anyway, and never the pinned one.
 */
export function measurementFault(
  issuer: PinningTerms,
  pins: Pins,
  measurements: Measurements,
): string | undefined {
  for (const [name, allowed] of Object.entries(pins)) {
    const value = measurements[name];
    if (typeof value !== "string") return `it lacks the measurement ${name}`;
    if (allSpellings(allowed).includes(value)) continue;
    const meaning = issuer.measurementForms[name]?.meaning;
    const fault = `its ${name} is ${JSON.stringify(value.slice(0, 128))}, which is not pinned`;
    return meaning ? `${fault}; it records ${meaning}` : fault;
  }
  return undefined;
}

function allSpellings(allowed: Pins[string]): string[] {
  return [allowed].flat().flatMap(spellings);
}

/**
 * Lists the forms in which a token may hold a pinned digest. Tools print it as hex in either case,
 * while services report lower-case hex or base64.
 */
function spellings(pin: string): string[] {
  const hex = /^(?:0x)?((?:[\da-f]{2}){20,64})$/.exec(pin.toLowerCase())?.[1];
  if (!hex) return [pin];
  return [
    pin,
    hex,
    toBase64(Uint8Array.from(hex.match(/../g) ?? [], (byte) => Number.parseInt(byte, 16))),
  ];
}
