import type { Profile } from "../../profile/profile.ts";
import { onlyEvents } from "../../query/weights.ts";
import { ByteRun } from "./chunks.ts";
import { NameTree } from "./name-tree.ts";
import { disagreement } from "./periods.ts";
import type { ExportSettings } from "./settings.ts";

const LONGEST_FULL_NAME = 200;

/** `thread;outer;inner weight`, a line for each distinct stack. */
export function* folded(profile: Profile, settings: ExportSettings): Generator<Uint8Array> {
  const events = onlyEvents(profile, settings.weight, "folded");
  const stacks = new NameTree(profile, settings, settings.fullNames ? undefined : shortened).addSamples(events);
  const warning = settings.checksWeight && disagreement(stacks);
  if (warning) settings.warn(warning);
  const { tree, names } = stacks;
  const fields = names.map((name) => Buffer.from(`${fieldOf(name)};`));
  const [line, out] = [new ByteRun(), new ByteRun()];
  const lineLengths = new Uint32Array(tree.size);
  for (const node of tree.preorder(names)) {
    line.length = lineLengths[tree.parent(node)];
    line.add(fields[tree.label(node)]);
    lineLengths[node] = line.length;
    if (tree.self.get(node) === 0) continue;
    line.length--;
    out.add(line.view());
    line.addText(";");
    out.addText(` ${tree.self.get(node)}\n`);
    if (out.isFull) yield out.take();
  }
  yield out.take();
}

/**
 * The format has no escapes. Readers take a number after a space as a second count, and a line that starts with `# `
 * as a comment.
 */
function fieldOf(name: string): string {
  return name.replaceAll(";", ":").replace(/ (?=[\d.]* *$)|(?<=^#) /g, "_");
}

/** `std::map<...>::find(Key<...> const&)`. A name whose brackets do not pair up is left alone. */
function shortened(name: string): string {
  if (name.length <= LONGEST_FULL_NAME) return name;
  let [short, from, depth] = ["", 0, 0];
  for (const { 0: token, index } of name.matchAll(/operator(?:<=>|<<=?|>>=?|[<>]=?|->)|->|[<>]/g)) {
    // Rust starts a name with `<Type as Trait>`, which says what the function belongs to.
    if (token === "<" && (depth > 0 || /\w/.test(name.charAt(index - 1))) && depth++ === 0)
      short += `${name.slice(from, index)}<...`;
    else if (token === ">" && depth > 0 && --depth === 0) from = index;
  }
  return depth === 0 ? short + name.slice(from) : name;
}
