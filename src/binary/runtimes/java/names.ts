const PRIMITIVES: Record<string, string> = {
  ...{ B: "byte", C: "char", D: "double", F: "float" },
  ...{ I: "int", J: "long", S: "short", Z: "boolean" },
};

/** A class that is made at run time is named after its address, and a lambda's also after its turn. Neither lasts. */
export function withoutRunTimeParts(name: string): string {
  return name.replace(/(\$\$Lambda)\$\d+/, "$1").replace(/[+/.]0x[\da-f]{8,}/g, "");
}

/** `shop/Cart`, `total` and `(I[J)V` are `shop.Cart.total(int, long[])`, as in the JVM's perf map. */
export function methodName(holder: string, name: string, signature: string): string {
  const parameters = [...signature.slice(1, signature.lastIndexOf(")")).matchAll(/(\[*)(?:L([^;]*);|(.))/g)].map(
    ([, dimensions, object, primitive]) => (object ?? PRIMITIVES[primitive]) + "[]".repeat(dimensions.length),
  );
  return withoutRunTimeParts(`${holder}.${name}(${parameters.join(", ")})`).replaceAll("/", ".");
}
