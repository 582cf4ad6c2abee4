import { toBase64 } from "../../shared/base64.ts";
import { wrongCall } from "../../shared/errors.ts";
import { isObject } from "../../shared/is-object.ts";
import type { WithUserData } from "./types.ts";

/** Puts the user-data of a record or a patch into base64. The broker refuses any that is no `UserData`. */
export function encode<Fields extends WithUserData>(
  fields: Fields,
): Omit<Fields, "userData"> & { userData?: string | null | undefined } {
  const given = fields?.userData;
  // Encoding would put another character in the place of a lone surrogate.
  if (typeof given === "string" && !given.isWellFormed())
    throw wrongCall("the user-data is not well-formed text; give it as bytes");
  if (typeof given === "string" || given instanceof Uint8Array)
    return { ...fields, userData: toBase64(given) };
  return (
    isObject(given) && given.base64 !== undefined ? { ...fields, userData: given.base64 } : fields
  ) as never;
}
