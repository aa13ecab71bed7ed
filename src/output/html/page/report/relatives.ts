/** The panel of a chosen function: its figures, and its callers and callees as `top --callers` sums them. */

import { fullName, functionNames } from "../../../../query/function-names.ts";
import type { Relative } from "../../../../query/relatives.ts";
import { relativesOf } from "../../../../query/relatives.ts";
import { lazy } from "../../../../util/memo.ts";
import { percent } from "../../../../util/text.ts";
import { amountOf } from "../../../export/amounts.ts";
import { briefName } from "../../../export/brief-names.ts";
import type { Content } from "../dom.ts";
import { bar, button, el, withAttributes } from "../dom.ts";
import { moduleTag, shrinkingName } from "../names.ts";
import type { Choices } from "../store.ts";
import { NO_PLACE } from "../store.ts";
import type { Scope } from "./scope.ts";
import type { ReportStore, Selection } from "./selection.ts";
import { shareCells } from "./shares.ts";
import { pageFunctionOf } from "./stacks.ts";

const FIRST_SHOWN = 8;

export function functionPanel(
  store: ReportStore,
  { scope, stacksView, inlined }: Selection & Choices,
  fn: number,
): Content {
  const { stacks } = scope;
  const own = stacks.tree.functions[fn];
  const id = stacks.functionIdOf(fn) as number;
  const inline = inlined !== "" || own.kind === "inlined";
  const title = el("div", "title", el("h3", "mono", briefName(own.name)), moduleTag(own));
  const sums = scope.sumsIn(stacksView, inline).get(id);
  if (!sums?.total) return [title, el("p", "muted", "None of the selected samples has it.")];
  const subject = scope.subjectIn(stacksView, inline);
  const cells = shareCells(subject);
  const namesOf = functionNames(subject.stacks);
  const keyOf = (named: Pick<Relative, "function" | "module" | "definedIn">): string =>
    `${fullName(named)} ${named.module}`;
  const ids = new Map(subject.stacks.places.map((place) => [keyOf(namesOf(place)), place.functionId]));
  const physical = scope.sumsIn(stacksView, false);
  const nameOf = (relative: Relative): Content => {
    const other = ids.get(keyOf(relative));
    if (other === undefined) return el("code", "muted", relative.function);
    const target = pageFunctionOf(other, !physical.has(other));
    const link = button(
      "link mono",
      () => store.set({ ...NO_PLACE, function: String(target) }),
      shrinkingName(stacks.tree.functions[target]),
    );
    return withAttributes(link, { title: `${relative.function.slice(0, 500)} in ${relative.module}` });
  };
  const section = (direction: "callers" | "callees", heading: string): Content => {
    // Most readers stop at the first level, and the whole tree can be large.
    const { children, total } = relativesOf(subject.stacks, id, direction, { depth: 2 });
    const whole = lazy(() => relativesOf(subject.stacks, id, direction).children);
    const beyond = (relative: Relative): Relative[] =>
      (children.includes(relative) ? whole()[children.indexOf(relative)] : relative).children;
    return (
      children.length > 0 &&
      el(
        "section",
        `relatives ${direction}`,
        el("h4", "", heading),
        branches(children, total, scope, { nameOf, beyond }),
      )
    );
  };
  return [
    title,
    el(
      "p",
      "size",
      el("b", "", cells.self(sums)),
      "itself, ",
      el("b", "", cells.total(sums)),
      `with callees: ${amountOf(sums.total, scope.unit)}`,
    ),
    el(
      "p",
      "actions",
      button("control", () => store.set({ table: "source" }), "Show source"),
    ),
    section("callers", "Called by"),
    section("callees", "Calls"),
  ];
}

/** Each opens on those beyond it, which are made only then. `full` is the weight that fills a bar. */
function branches(
  relatives: Relative[],
  full: number,
  scope: Scope,
  ways: { nameOf(relative: Relative): Content; beyond(relative: Relative): Relative[] },
): HTMLElement {
  const { nameOf, beyond } = ways;
  const itemOf = (relative: Relative): HTMLElement => {
    const { total, added, children } = relative;
    const toggle = button("twisty", () => {
      const isOpen = item.children.length > 1;
      if (isOpen) item.lastChild?.remove();
      else item.append(branches(beyond(relative), full, scope, ways));
      toggle.setAttribute("aria-expanded", String(!isOpen));
    });
    withAttributes(toggle, { "aria-expanded": false, "aria-label": "Go further" }).disabled = children.length === 0;
    const picture = withAttributes(
      bar(
        [
          ["confirmed", total - added],
          ["added", added],
        ],
        full,
      ),
      {
        title: added > 0 ? `${percent(added, total)} of this was added by repair` : amountOf(total, scope.unit),
      },
    );
    const item = el(
      "li",
      "",
      el("div", "relative", toggle, nameOf(relative), el("span", "number", percent(total, scope.whole)), picture),
    );
    return item;
  };
  const list = el("ul", "", relatives.slice(0, FIRST_SHOWN).map(itemOf));
  const rest = relatives.slice(FIRST_SHOWN);
  const more: HTMLElement = el(
    "li",
    "",
    button("pointer", () => more.replaceWith(...rest.map(itemOf)), `${rest.length} more`),
  );
  if (rest.length > 0) list.append(more);
  return list;
}
