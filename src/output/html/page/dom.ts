import { printable } from "../../../util/text.ts";

/** Strings become text nodes, never markup. What is false or undefined is left out. */
export type Content = Node | string | false | undefined | Content[];

function nodesOf(content: Content): (Node | string)[] {
  if (Array.isArray(content)) return content.flatMap(nodesOf);
  if (!content) return [];
  return [typeof content === "string" ? printable(content) : content];
}

export function fill<T extends Element>(parent: T, ...content: Content[]): T {
  parent.replaceChildren(...nodesOf(content));
  return parent;
}

export function el<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...content: Content[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  if (className) element.className = className;
  return fill(element, content);
}

export function withAttributes<T extends Element>(
  element: T,
  attributes: Record<string, string | number | boolean>,
): T {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, printable(String(value)));
  return element;
}

export function button(className: string, onClick: () => void, ...content: Content[]): HTMLButtonElement {
  const element = el("button", className, content);
  element.addEventListener("click", onClick);
  return element;
}

export function setPressed(element: Element, pressed: boolean): void {
  element.setAttribute("aria-pressed", String(pressed));
}

/** Parts of a whole, side by side. */
export function bar(parts: [className: string, amount: number][], whole: number): HTMLElement {
  const segments = parts
    .filter(([, amount]) => amount > 0)
    .map(([className, amount]) => {
      const segment = el("i", className);
      segment.style.width = `${(100 * amount) / whole}%`;
      return segment;
    });
  return el("div", "bar", segments);
}

export function swatch(className: string): HTMLElement {
  return el("i", `swatch ${className}`);
}

/** Scrolls one ancestor as little as will show an element. `scrollIntoView` would move the page too, away from the graph. */
export function scrollWithin(element: Element, ancestor: string, margin = 0): void {
  const scroller = element.closest(ancestor);
  if (!scroller) return;
  const [inner, outer] = [element.getBoundingClientRect(), scroller.getBoundingClientRect()];
  scroller.scrollTop += Math.min(inner.top - outer.top - margin, Math.max(inner.bottom - outer.bottom, 0));
}

/** As `fill`, but the focus goes on to the new element that has the old one's `data-key`. */
export function refill<T extends Element>(parent: T, ...content: Content[]): T {
  const focused = parent.contains(document.activeElement)
    ? (document.activeElement as HTMLElement).dataset.key
    : undefined;
  fill(parent, content);
  if (focused !== undefined)
    parent.querySelector<HTMLElement>(`[data-key="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
  return parent;
}

export function keyed<T extends HTMLElement>(key: string, element: T): T {
  element.dataset.key = key;
  return element;
}
