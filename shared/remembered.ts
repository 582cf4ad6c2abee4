/** Returns the map's value for a key. If there is none yet, it makes one and stores it. */
export function remembered<Key, Value>(
  known: Pick<Map<Key, Value>, "has" | "get"> & { set(key: Key, value: Value): unknown },
  key: Key,
  make: () => NoInfer<Value>,
): Value {
  if (!known.has(key)) known.set(key, make());
  return known.get(key) as Value;
}
