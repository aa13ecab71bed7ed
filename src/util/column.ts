type Numbers = Uint8Array | Int32Array | Float64Array;

/** Numbers by dense id, in a typed array that grows on demand. Unset entries read as 0. */
export class Column<T extends Numbers = Numbers> {
  private values: T;

  constructor(Type: new (length: number) => T) {
    this.values = new Type(256);
  }

  get(id: number): number {
    return id < this.values.length ? this.values[id] : 0;
  }

  set(id: number, value: number): void {
    if (id >= this.values.length) this.values = resized(this.values, Math.max(2 * this.values.length, id + 1));
    this.values[id] = value;
  }

  add(id: number, amount: number): void {
    this.set(id, this.get(id) + amount);
  }

  /** The values below an id, as an array. */
  first(count: number): T {
    return (count > this.values.length ? resized(this.values, count) : this.values.subarray(0, count)) as T;
  }
}

/** A longer copy. */
export function resized<T extends Numbers>(values: T, length: number): T {
  const grown = new (values.constructor as new (length: number) => T)(length);
  grown.set(values);
  return grown;
}

export function doubled<T extends Numbers>(values: T): T {
  return resized(values, 2 * values.length);
}
