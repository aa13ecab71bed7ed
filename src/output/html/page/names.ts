import { basename } from "../../../util/text.ts";
import { briefName, fitted } from "../../export/brief-names.ts";
import type { PageFunction } from "../data.ts";
import { type Content, el, withAttributes } from "./dom.ts";

const LONGEST_NAME = 300;

export function functionName({ name }: PageFunction, room: number): string {
  return fitted(briefName(name), room);
}

/** A name whose namespaces give way first when it does not fit. */
export function shrinkingName({ name }: Pick<PageFunction, "name">): Content {
  const brief = briefName(name).slice(0, LONGEST_NAME);
  const last = brief.lastIndexOf("::", brief.search(/(?<=\w)[(<]|$/));
  return [last > 0 && el("span", "muted", brief.slice(0, last)), el("span", "", brief.slice(Math.max(last, 0)))];
}

/** What tells a function from others of its name. */
export function moduleTag({ module, kind, definedIn }: PageFunction): Content {
  const text = (kind === "inlined" ? "inlined · " : "") + (definedIn ?? basename(module));
  return module !== "" && withAttributes(el("span", "module muted", text), { title: module });
}
