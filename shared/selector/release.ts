import { BootsealError, quoted } from "../errors.ts";
import { canonical } from "./aliases.ts";

/**
 * The releases from `from` up to, but not including, `to`. Both are ranks: strings that sort as
 * their releases do, so that every condition is two string comparisons and can be indexed.
 */
export type ReleaseRange = [from: string, to: string];

const LOWEST = "";
// A named release, such as `edge`, ranks as this prefix and its name. All numbered releases rank
// below it.
const NAMED = "~";
const NUMBER = /^\d+(?:\.\d+)*/;
// Real releases have all kinds of text after their numbers, as in 12.0-RELEASE-p10, 7.0(BUILDER) and
// 18.09.1436.a7fd4310c0c.
const NUMBERED_BOUND = /^\d(?:[\w.()+~^-]*[a-z\d)])?$/;
const NAMED_BOUND = /^[a-z][\w.()+~^-]*$/;
// These only look like releases: 9.x, 15-SP5 written for 15.5, and the spans 8..10, 8-10 and
// 22.04-24.04.
const MISTAKEN_BOUND =
  /\.x(?:\.|$)|^\d+[-_]?sp\d|\.\.|^\d\d?-\d\d?$|^\d+\.\d+-\d\d?\.\d+$|^\d+\.\d+\.\d+-\d+\.\d+\.\d+$/;

export function rankRelease(release: string): string {
  const parts = numbersOf(release);
  return parts ? rank(parts) : NAMED + release;
}

/** The plainest release that has this rank. */
export function releaseOfRank(releaseRank: string): string {
  if (releaseRank.startsWith(NAMED)) return releaseRank.slice(NAMED.length);
  const numbers: string[] = [];
  for (let at = 0; at < releaseRank.length; ) {
    const end = at + 3 + Number(releaseRank.slice(at, at + 3));
    numbers.push(releaseRank.slice(at + 3, end) || "0");
    at = end;
  }
  return numbers.join(".") || "0";
}

export function inRange([from, to]: ReleaseRange, releaseRank: string): boolean {
  return from <= releaseRank && releaseRank < to;
}

/** Whether a release is the same as a more general one, or within it, as 9.4 is within 9. */
export function isWithinRelease(release: string, general: string): boolean {
  const numbers = NUMBER.exec(general)?.[0];
  return numbers ? inRange(parseTerm(numbers), rankRelease(release)) : release === general;
}

/** Reads `22.04`, `jammy`, `edge` or comparisons that must all hold, such as `>=22.04 <26`. */
export function parseReleaseRange(text: string): ReleaseRange {
  const terms = text.trim().split(/(?<![<>=\s])[\s,]+/);
  let [from, to]: ReleaseRange = [LOWEST, `${NAMED}\uffff`];
  for (const term of terms) {
    const [low, high] = parseTerm(term);
    if (low > from) from = low;
    if (high < to) to = high;
  }
  if (from >= to)
    throw new BootsealError("invalid-selector", `no release can match ${quoted(text)}`);
  return [from, to];
}

function parseTerm(term: string): ReleaseRange {
  const operator = /^(?:[<>=]=?)?/.exec(term)?.[0] ?? "";
  const bound = canonical("release", term.slice(operator.length));
  const isNumbered = NUMBERED_BOUND.test(bound) && !MISTAKEN_BOUND.test(bound);
  const parts = isNumbered ? numbersOf(bound) : undefined;
  if (!parts) {
    if (NAMED_BOUND.test(bound) && !/[<>]/.test(operator))
      return [NAMED + bound, `${NAMED + bound}\0`];
    throw new BootsealError(
      "invalid-selector",
      `${quoted(term)} is not a release, or a comparison with one`,
    );
  }
  // A bound covers every release that it is a prefix of: 9 stands for everything from 9 up to, but
  // not including, 10.
  const start = rank(parts);
  const end = rank(parts.with(-1, String(BigInt(parts.at(-1) ?? 0) + 1n)));
  switch (operator) {
    case ">=":
      return [start, NAMED];
    case ">":
      return [end, NAMED];
    case "<=":
      return [LOWEST, end];
    case "<":
      return [LOWEST, start];
    default:
      return [start, end];
  }
}

function numbersOf(release: string): string[] | undefined {
  return NUMBER.exec(release)?.[0].split(".");
}

/**
 * Writes each number after its count of digits, so that 9 (`0019`) sorts before 10 (`00210`). Final
 * zeros are dropped, so that 9.0 ranks as 9 does.
 */
function rank(parts: string[]): string {
  const numbers = parts.map((part) => part.replace(/^0+/, ""));
  while (numbers.at(-1) === "") numbers.pop();
  return numbers.map((number) => String(number.length).padStart(3, "0") + number).join("");
}
