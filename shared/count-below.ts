/** How many items of a sorted list are less than `bound`. It is a binary search. */
export function countBelow<T extends number | string>(sorted: T[], bound: T): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((sorted[middle] as T) < bound) low = middle + 1;
    else high = middle;
  }
  return low;
}
