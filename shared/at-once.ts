/** Works through the items, `count` of them at a time. */
export async function forEachAtOnce<T>(
  items: Iterable<T>,
  count: number,
  work: (item: T) => Promise<unknown>,
): Promise<void> {
  for (const left = [...items]; left.length > 0; ) await Promise.all(left.splice(-count).map(work));
}
