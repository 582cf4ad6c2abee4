import type { Rule } from "./fields.ts";

/**
 * Follows a JSON Pointer (RFC 6901). It finds only what the JSON holds, and not an array's length
 * or anything inherited.
 */
export function claimAt(claims: unknown, pointer: string): unknown {
  let value = claims;
  for (const step of pointer.split("/").slice(1)) {
    const key = step.replaceAll("~1", "/").replaceAll("~0", "~");
    if (typeof value !== "object" || !value || !{}.propertyIsEnumerable.call(value, key))
      return undefined;
    value = (value as Record<string, unknown>)[key];
  }
  return value;
}

/** Says how the claims break a rule, if they do. A missing claim breaks every rule but `empty`. */
export function ruleFault(claims: unknown, rule: Rule): string | undefined {
  const pointers = [rule.claim].flat();
  const present = pointers.filter((pointer) => (claimAt(claims, pointer) ?? null) !== null);
  if (present.length === 0 && !rule.empty) return `it lacks the claim ${pointers.join(" or ")}`;
  const broken = present.find((pointer) => !holds(rule, claimAt(claims, pointer)));
  return broken && `its claim ${broken} breaks a rule`;
}

function holds({ equals, oneOf, contains, empty }: Rule, value: unknown): boolean {
  if (empty)
    return typeof value === "object" ? Object.keys(value ?? {}).length === 0 : value === "";
  if (contains !== undefined) return Array.isArray(value) && value.includes(contains);
  return (oneOf ?? [equals]).some((allowed) => allowed === value);
}
