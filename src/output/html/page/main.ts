import { STACK_KINDS } from "../../../diagnose/report-types.ts";
import { counted, grouped, printable } from "../../../util/text.ts";
import type { PageData } from "../data.ts";
import { depthChart } from "./depths.ts";
import { button, el, fill } from "./dom.ts";
import { Explorer } from "./explorer.ts";
import { fileName } from "./names.ts";
import { Stacks } from "./stacks.ts";
import { Store } from "./state.ts";
import { findings, verdicts } from "./summary.ts";
import { moduleTable, shiftTable } from "./tables.ts";
import { invert, NO_FOCUS, NO_PLACE } from "./toolbar.ts";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function readData(): Promise<PageData> {
  const text = atob(document.getElementById("data")?.textContent ?? "");
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function isDark({ state }: Store): boolean {
  return state.theme ? state.theme === "dark" : prefersDark.matches;
}

function flipTheme(store: Store): void {
  store.set({ theme: isDark(store) ? "light" : "dark" });
}

function masthead({ report }: PageData, themeButton: HTMLElement): HTMLElement {
  const sampled = report.events.filter(({ samples }) => samples > 0);
  const facts = [
    counted(report.samples, "sample"),
    sampled.length > 3 ? counted(sampled.length, "event") : sampled.map(({ name }) => name).join(", "),
    ...(report.format === "perf.data"
      ? new Set(sampled.map(({ stacks }) => STACK_KINDS[stacks]))
      : [`${report.format} text`]),
    report.arch,
    report.filteredOut > 0 && `${grouped(report.filteredOut)} more filtered out`,
  ];
  return el(
    "header",
    "masthead",
    el("span", "brand", el("span", "logo", el("i", "added"), el("i", "confirmed"), el("i", "confirmed")), "stackproof"),
    el("h1", "mono", report.file === "-" ? "standard input" : fileName(report.file)),
    el("p", "muted", facts.filter(Boolean).join(" · ")),
    themeButton,
  );
}

function listenForKeys(store: Store): void {
  const actions: Record<string, () => void> = {
    "/": () => document.querySelector<HTMLInputElement>(".search")?.select(),
    Escape: () => store.set(NO_FOCUS),
    r: () => store.toggle("view", "repaired"),
    i: () => invert(store),
    t: () => flipTheme(store),
  };
  document.addEventListener("keydown", (event) => {
    const isTyping = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
    const action = actions[event.key] ?? actions[event.key.toLowerCase()];
    if (!action || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  });
}

function show(data: PageData): void {
  const store = new Store();
  const stacks = new Stacks(data);
  const explorer = new Explorer(stacks, store);
  const themeButton = button("control", () => flipTheme(store));
  const find = (name: string): void => {
    store.set({ ...NO_PLACE, search: `/^${printable(name).replace(/[$()*+.?[\\\]^{|}]/g, "\\$&")}$/` });
    explorer.element.scrollIntoView({ block: "nearest" });
  };
  const sections = [
    verdicts(data.report),
    findings(data.report, store),
    explorer.element,
    shiftTable(data.report, find),
    depthChart(stacks, store),
    moduleTable(data),
  ];
  document.body.append(masthead(data, themeButton), el("main", "", sections));
  const applyTheme = (): void => {
    document.documentElement.classList.toggle("dark", isDark(store));
    fill(themeButton, isDark(store) ? "Light theme" : "Dark theme");
    explorer.flame.readTheme();
  };
  store.watch(["theme"], applyTheme);
  prefersDark.addEventListener("change", applyTheme);
  listenForKeys(store);
}

readData().then(show, (error: Error) => {
  document.body.append(el("p", "empty", `This report is damaged, or the browser is too old for it: ${error.message}`));
});
