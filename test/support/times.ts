/** Makes a list of `count` items, each from its index. */
export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
