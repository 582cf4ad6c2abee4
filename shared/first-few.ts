/** Lists names for a message, such as "a, b, c and 2 more". */
export function firstFew(names: string[], most: number): string {
  const more = names.length > most ? ` and ${names.length - most} more` : "";
  return names.slice(0, most).join(", ") + more;
}
