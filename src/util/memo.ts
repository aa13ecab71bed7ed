/** Computes a value on first use and keeps it, even when it is undefined. */
export function lazy<T>(compute: () => T): () => T {
  let done = false;
  let value: T;
  return () => {
    if (!done) {
      value = compute();
      done = true;
    }
    return value;
  };
}

/** The map's value for a key, computed and stored on first use, even when it is undefined. */
export function remember<K, V>(map: Map<K, V>, key: K, compute: (key: K) => V): V {
  const known = map.get(key);
  if (known !== undefined || map.has(key)) return known as V;
  const value = compute(key);
  map.set(key, value);
  return value;
}
