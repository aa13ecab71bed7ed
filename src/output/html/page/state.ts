/** All that a reader has chosen. It lives in the URL's fragment, so a link, a reload or Back restores the view. */
const INITIAL = {
  /** `repaired`, or empty for the stacks as recorded. */
  view: "",
  inverted: "",
  /** An index into the events; empty for the one with the most samples. */
  event: "",
  /** A thread's index, or `all-` and the index of any thread with the name. */
  thread: "",
  finding: "",
  search: "",
  /** Paths of name ids from the root, joined by dots. */
  zoom: "",
  frame: "",
  theme: "",
};

export type State = typeof INITIAL;
const KEYS = Object.keys(INITIAL) as (keyof State)[];
const SAVE_DELAY_MS = 120;

export class Store {
  state = fromFragment();
  private readonly watchers: [keys: (keyof State)[], react: (state: State) => void][] = [];
  private saving: ReturnType<typeof setTimeout> | undefined;

  constructor() {
    window.addEventListener("hashchange", () => this.apply(fromFragment()));
  }

  /** Runs `react` now, and whenever one of `keys` changes. Watchers run in the order given. */
  watch(keys: (keyof State)[], react: (state: State) => void): void {
    this.watchers.push([keys, react]);
    react(this.state);
  }

  set(change: Partial<State>): void {
    const isNewZoom = change.zoom !== undefined && change.zoom !== this.state.zoom;
    if (isNewZoom) this.save("replaceState");
    this.apply({ ...this.state, ...change });
    // Browsers refuse a page that rewrites its URL at every repeat of a key.
    if (isNewZoom) this.save("pushState");
    else this.saving = setTimeout(() => this.save("replaceState"), SAVE_DELAY_MS);
  }

  toggle(key: keyof State, value: string): void {
    this.set({ [key]: this.state[key] === value ? "" : value });
  }

  private save(method: "pushState" | "replaceState"): void {
    const chosen = Object.entries(this.state).filter(([, value]) => value !== "");
    history[method](null, "", `#${new URLSearchParams(chosen)}`);
  }

  private apply(next: State): void {
    clearTimeout(this.saving);
    const before = this.state;
    this.state = next;
    for (const [keys, react] of this.watchers) if (keys.some((key) => before[key] !== next[key])) react(next);
  }
}

function fromFragment(): State {
  const given = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(KEYS.map((key) => [key, given.get(key) ?? ""])) as State;
}
