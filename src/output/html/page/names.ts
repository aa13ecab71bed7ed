export function fileName(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** Plain text matches anywhere in a name, in either case. `/text/` is a regular expression, and throws if it is bad. */
export function matcherOf(search: string): (name: string) => boolean {
  const source = /^\/(.+)\/$/.exec(search)?.[1];
  const lower = search.toLowerCase();
  if (source === undefined) return (name) => name.toLowerCase().includes(lower);
  const pattern = new RegExp(source);
  return (name) => pattern.test(name);
}
