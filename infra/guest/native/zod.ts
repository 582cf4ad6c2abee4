// The compiled agent gets this in place of zod/mini, which would triple its size. It has only what
// the agent's schemas use, so those stay written once. The tests compare its verdicts with zod's.

type Path = (string | number)[];

export interface $ZodIssue {
  code: "invalid" | "unrecognized_keys";
  path: Path;
  message: string;
  keys: string[];
}

/** Returns the value with its unknown fields dropped, and adds whatever is wrong to `issues`. */
type Reader = (value: unknown, path: Path, issues: $ZodIssue[]) => unknown;
type Check = (value: unknown) => boolean;

/**
 * `T` is only for the type check. No member holds one, so that the compiler makes a single type of
 * all schemas.
 */
export interface $ZodType<T> {
  read: Reader;
  /** An object's fields. Other schemas have none. */
  fields: Field[];
  check: (...checks: Check[]) => Checked<T>;
}

/** This has no `check` of its own, since the compiler would make a type of each recursive one. */
interface Checked<_T> {
  read: Reader;
}

type Schema = $ZodType<unknown>;
type Shape = Record<string, Checked<unknown>>;
interface Field {
  name: string;
  read: Reader;
}

type Output<Type> = Type extends $ZodType<infer T> ? T : Type extends Checked<infer T> ? T : never;
type Flat<T> = { [Name in keyof T]: T[Name] };
type OptionalIn<S> = {
  [Name in keyof S]: undefined extends Output<S[Name]> ? Name : never;
}[keyof S];
type ObjectOf<S> = Flat<
  { [Name in Exclude<keyof S, OptionalIn<S>>]: Output<S[Name]> } & {
    [Name in OptionalIn<S>]?: Output<S[Name]>;
  }
>;
type Result<T> = { success: true; data: T } | { success: false; error: { issues: $ZodIssue[] } };

const INVALID = "Invalid input";

export function safeParse<T>(schema: $ZodType<T>, data: unknown): Result<T> {
  const issues: $ZodIssue[] = [];
  const value = schema.read(data, [], issues);
  if (issues.length > 0) return { success: false, error: { issues } };
  return { success: true, data: value as T };
}

export function string(message = INVALID): $ZodType<string> {
  return schemaOf(only((value) => typeof value === "string", message));
}

export function number(): $ZodType<number> {
  return schemaOf(only((value) => typeof value === "number" && Number.isFinite(value), INVALID));
}

export function int(): $ZodType<number> {
  return schemaOf(
    only((value) => typeof value === "number" && Number.isSafeInteger(value), INVALID),
  );
}

export function boolean(): $ZodType<boolean> {
  return schemaOf(only((value) => typeof value === "boolean", INVALID));
}

export function unknown(): $ZodType<unknown> {
  return schemaOf(only(() => true, INVALID));
}

/** The compiler has no form for the type `never`. No value passes, so any other type will do. */
export function never(): $ZodType<null> {
  return schemaOf(only(() => false, INVALID));
}

export function literal<const T extends string | boolean>(
  wanted: T,
  message = INVALID,
): $ZodType<T> {
  return schemaOf(only((value) => value === wanted, message));
}

function oneOf<const T extends string>(names: readonly T[]): $ZodType<T> {
  return schemaOf(only((value) => names.some((name) => name === value), INVALID));
}

export function optional<T>(schema: $ZodType<T>): $ZodType<T | undefined> {
  return schemaOf(unless((value) => value === undefined, schema));
}

export function nullable<T>(schema: $ZodType<T>): $ZodType<T | null> {
  return schemaOf(unless((value) => value === null, schema));
}

export function nullish<T>(schema: $ZodType<T>): $ZodType<T | null | undefined> {
  return schemaOf(unless((value) => value === null || value === undefined, schema));
}

/** The two options must be schemas of plain values, which leave a value as it is. */
export function union<A, B>(
  options: [$ZodType<A>, $ZodType<B>],
  message = INVALID,
): $ZodType<A | B> {
  return schemaOf(
    only((value) => accepts(options[0], value) || accepts(options[1], value), message),
  );
}

export function array<T>(item: $ZodType<T>): $ZodType<T[]> {
  return schemaOf(listOf(item));
}

export function record<T>(
  _name: $ZodType<string>,
  value: $ZodType<T>,
): $ZodType<Record<string, T>> {
  return schemaOf(recordOf(value));
}

export function object<S extends Shape>(shape: S, message = INVALID): $ZodType<ObjectOf<S>> {
  const fields = fieldsOf(shape);
  return schemaOf(objectOf(fields, message, false), fields);
}

export function strictObject<S extends Shape>(shape: S): $ZodType<ObjectOf<S>> {
  return schemaOf(objectOf(fieldsOf(shape), INVALID, true));
}

export function extend<Base, S extends Shape>(
  base: $ZodType<Base>,
  shape: S,
): $ZodType<Flat<Base & ObjectOf<S>>> {
  const fields = [
    ...base.fields.filter(({ name }) => !Object.keys(shape).includes(name)),
    ...fieldsOf(shape),
  ];
  return schemaOf(objectOf(fields, INVALID, false), fields);
}

export function minLength(least: number): Check {
  return (value) =>
    typeof value === "string"
      ? value.length >= least
      : Array.isArray(value) && value.length >= least;
}

export function gte(least: number): Check {
  return (value) => typeof value === "number" && value >= least;
}

export function lte(most: number): Check {
  return (value) => typeof value === "number" && value <= most;
}

export function regex(pattern: RegExp): Check {
  return (value) => typeof value === "string" && pattern.test(value);
}

export function describe(_description: string): Check {
  return () => true;
}

function schemaOf(read: Reader, fields: Field[] = []): Schema {
  return { read, fields, check: (...checks) => ({ read: checked(read, checks) }) };
}

function fieldsOf(shape: Shape): Field[] {
  return Object.entries(shape).map(([name, { read }]) => ({ name, read }));
}

function accepts(schema: Schema, value: unknown): boolean {
  const issues: $ZodIssue[] = [];
  schema.read(value, [], issues);
  return issues.length === 0;
}

function reject(path: Path, message: string, issues: $ZodIssue[]): unknown {
  issues.push({ code: "invalid", path, message, keys: [] });
  return undefined;
}

function only(isValid: Check, message: string): Reader {
  return (value, path, issues) => (isValid(value) ? value : reject(path, message, issues));
}

function unless(isExempt: Check, schema: Schema): Reader {
  return (value, path, issues) => (isExempt(value) ? value : schema.read(value, path, issues));
}

function checked(read: Reader, checks: Check[]): Reader {
  return (value, path, issues) => {
    const earlier = issues.length;
    const result = read(value, path, issues);
    const isValid = issues.length > earlier || checks.every((check) => check(result));
    return isValid ? result : reject(path, INVALID, issues);
  };
}

function listOf(item: Schema): Reader {
  return (value, path, issues) => {
    if (!Array.isArray(value)) return reject(path, INVALID, issues);
    const items: unknown[] = [];
    for (let index = 0; index < value.length; index++)
      items.push(item.read(value[index], [...path, index], issues));
    return items;
  };
}

function recordOf(schema: Schema): Reader {
  return (value, path, issues) => {
    if (!isObject(value)) return reject(path, INVALID, issues);
    const result: Record<string, unknown> = {};
    for (const name of Object.keys(value))
      if (name !== "__proto__") result[name] = schema.read(value[name], [...path, name], issues);
    return result;
  };
}

function objectOf(fields: Field[], message: string, isStrict: boolean): Reader {
  return (value, path, issues) => {
    if (!isObject(value)) return reject(path, message, issues);
    const result: Record<string, unknown> = {};
    for (const { name, read } of fields) {
      const field = read(value[name], [...path, name], issues);
      if (field !== undefined) result[name] = field;
    }
    const keys = isStrict
      ? Object.keys(value).filter((key) => !fields.some(({ name }) => name === key))
      : [];
    if (keys.length > 0) issues.push({ code: "unrecognized_keys", path, message: INVALID, keys });
    return result;
  };
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export type { Output as infer };
export { oneOf as enum };
