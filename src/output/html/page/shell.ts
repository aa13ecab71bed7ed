/** What both kinds of page have around their graph: the data, the masthead, the theme and the keys. */
import { button, type Content, el, fill, setPressed } from "./dom.ts";
import type { Explored, Explorer } from "./flame/explorer.ts";
import { stepThroughMatches } from "./flame/steps.ts";
import { invert } from "./flame/toolbar.ts";
import { NO_FOCUS, type StoreOf } from "./store.ts";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

export interface Layout {
  title: string;
  facts: string;
  /** The labels of the first view and the second, and the choice that stands for the second. */
  views: { labels: [string, string]; second: string; isSecondFirst?: boolean };
  menus: Content;
  side: Content;
  /** It takes the whole height, so the panel goes beside the tables and not under it. */
  isSideLong?: boolean;
  timeline?: HTMLElement;
  explorer: Pick<Explorer, "element" | "panel" | "flame">;
  tables: HTMLElement;
}

/** `rest` is what follows the JSON. */
export function start<Data>(show: (data: Data, rest: Uint8Array) => void): void {
  readData().then(
    (bytes) => {
      const end = 4 + new DataView(bytes.buffer).getUint32(0, true);
      show(JSON.parse(new TextDecoder().decode(bytes.subarray(4, end))), bytes.subarray(end));
    },
    (error: Error) => {
      document.body.append(
        el("p", "empty", `This page is damaged, or the browser is too old for it: ${error.message}`),
      );
    },
  );
}

async function readData(): Promise<Uint8Array> {
  const text = atob(document.getElementById("data")?.textContent ?? "");
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const unpacked = new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
  return new Uint8Array(await unpacked.arrayBuffer());
}

export function layOut(store: StoreOf<Explored>, layout: Layout): void {
  const { explorer } = layout;
  const masthead = el(
    "header",
    "masthead",
    el("span", "brand", el("span", "logo", el("i", "added"), el("i", "confirmed"), el("i", "confirmed")), "stackproof"),
    el("h1", "mono", layout.title),
    Object.assign(el("p", "muted", layout.facts), { title: layout.facts }),
    layout.menus,
    viewSwitch(store, layout.views),
    themeButton(store, explorer),
  );
  const main = el(
    "main",
    layout.isSideLong ? "long-side" : "",
    el("div", "side", layout.side),
    layout.timeline,
    explorer.element,
    explorer.panel,
    layout.tables,
  );
  main.append(divider(main));
  // The panel follows the graph for the Tab key, and yet stands under the side, which no grid can size.
  new ResizeObserver(([{ contentRect }]) => main.style.setProperty("--side", `${contentRect.height}px`)).observe(
    main.children[0],
  );
  document.body.append(masthead, main);
  listenForKeys(store, layout.views.second);
}

function viewSwitch(store: StoreOf<unknown>, { labels, second, isSecondFirst }: Layout["views"]): HTMLElement {
  const buttons = ["", second].map((view, at) => {
    const element = button("", () => store.set({ view }), labels[at]);
    store.watch(["view"], (shown) => setPressed(element, shown.view === view));
    return element;
  });
  return el("div", "switch", isSecondFirst ? buttons.reverse() : buttons);
}

/** Dragging it shares the height between the graph and the tables. */
function divider(main: HTMLElement): HTMLElement {
  const element = el("div", "divider");
  element.addEventListener("pointerdown", (event) => {
    event.preventDefault();
    element.setPointerCapture(event.pointerId);
  });
  element.addEventListener("pointermove", ({ pointerId, clientY }) => {
    if (!element.hasPointerCapture(pointerId)) return;
    main.style.setProperty("--tables", `${main.getBoundingClientRect().bottom - clientY - element.clientHeight / 2}px`);
  });
  return element;
}

function isDark({ shown }: StoreOf<unknown>): boolean {
  return shown.theme ? shown.theme === "dark" : prefersDark.matches;
}

function flipTheme(store: StoreOf<unknown>): void {
  store.set({ theme: isDark(store) ? "light" : "dark" }, "theme");
}

function themeButton(store: StoreOf<unknown>, { flame }: Layout["explorer"]): HTMLElement {
  const element = button("control theme", () => flipTheme(store));
  const apply = (): void => {
    document.documentElement.classList.toggle("dark", isDark(store));
    fill(element, isDark(store) ? "Light theme" : "Dark theme");
    flame.forgetTheme();
  };
  store.watch(["theme"], apply);
  prefersDark.addEventListener("change", apply);
  return element;
}

function listenForKeys(store: StoreOf<Explored>, secondView: string): void {
  const actions: Record<string, () => void> = {
    "/": () => document.querySelector<HTMLInputElement>(".search")?.select(),
    Escape: () => store.set(NO_FOCUS),
    r: () => store.toggle("view", secondView),
    i: () => invert(store),
    t: () => flipTheme(store),
  };
  document.addEventListener("keydown", (event) => {
    const target = event.target as Element;
    if (event.key === "Escape" && target instanceof HTMLInputElement) {
      event.preventDefault();
      return target.blur();
    }
    // Enter goes on from whatever lit the matches, and keeps its own meaning on other controls.
    const steps = event.key === "Enter" && target.matches("body, .search, .lights[aria-pressed=true]");
    const action = steps
      ? () => stepThroughMatches(store, event.shiftKey ? -1 : 1)
      : !target.matches("input, select") && (actions[event.key] ?? actions[event.key.toLowerCase()]);
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  });
}

const KEYS = [
  ["← ↑ → ↓", "choose"],
  ["Enter", "zoom, or next match"],
  ["Esc", "reset"],
  ["/", "search"],
  ["R", "flip"],
  ["I", "invert"],
  ["T", "theme"],
];

export function keyList(): HTMLElement {
  const keys = KEYS.map(([key, action]) => el("li", "", el("kbd", "", key), action));
  return el("ul", "keys", keys);
}
