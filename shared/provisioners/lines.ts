/** Where a line starts. The first line is 1. */
export function offsetOfLine(text: string, line: number): number {
  const above = text.split("\n", Math.max(line - 1, 0));
  return above.reduce((offset, { length }) => offset + length + 1, 0);
}
