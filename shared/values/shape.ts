import type { YamlNode } from "../yaml/read.ts";
import { isPlaceholder } from "./placeholders.ts";
import type { Form } from "./slots.ts";
import type { TableRow } from "./tables.ts";

/** Two rows of the same shape fill these files with the same keys and types, as a schema sees them. */
export function shapeOf(forms: Iterable<Form>, { values }: TableRow): string {
  const typed = [...forms].flatMap(({ slots }) => slots.filter(({ isTyped }) => isTyped));
  const placeholders = typed.flatMap(({ pieces }) => pieces.filter(isPlaceholder));
  return placeholders.map(({ name = "" }) => typeOf(values.get(name))).join();
}

function typeOf(node: YamlNode | undefined): string {
  if (node?.kind === "list") return `[${[...new Set(node.items.map(typeOf))].sort()}]`;
  if (node?.kind !== "map") return node?.type ?? "";
  return `{${Array.from(node.members, ([key, { value }]) => `${key}:${typeOf(value)}`).sort()}}`;
}
