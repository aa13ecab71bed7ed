import { remember } from "../../util/memo.ts";
import { printable } from "../../util/text.ts";
import type { PageFunction } from "./data.ts";

export const WHOLE_PROFILE: PageFunction = { name: "all", module: "", kind: "heading" };

/** Numbers a page's functions. Two of one name are the same only if their modules are. */
export class PageFunctions {
  readonly list: PageFunction[] = [WHOLE_PROFILE];
  private readonly ids = new Map<string, number>();

  idOf(name: string, module: string, kind: PageFunction["kind"]): number {
    const add = (): number => this.list.push({ name: printable(name), module: printable(module), kind }) - 1;
    return remember(this.ids, `${kind} ${module}\0${name}`, add);
  }
}
