/** All that a reader has chosen. It lives in the URL's fragment, so a link, a reload or Back restores the view. */
const NO_CHOICES = {
  /** An index into the events that are offered; empty for the first, as in `top`. */
  event: "",
  /** As `threadChoice` writes it. */
  thread: "",
  weight: "",
  /** Ranges as `--time` takes them: the one that is counted, and the one that the timeline shows. */
  time: "",
  span: "",
  lanes: "",
  /** One of the page's two views; empty for the first. */
  view: "",
  inverted: "",
  finding: "",
  /** An index into the tree's functions. */
  function: "",
  search: "",
  /** Places in the graph, as `placeOf` writes them. */
  zoom: "",
  frame: "",
  /** How many rows are scrolled out of view at the root's end. */
  scroll: "",
  /** A place where the program waits, and one of those that ended its waits. */
  wait: "",
  waker: "",
  instructions: "",
  table: "",
  sort: "",
  inlined: "",
  theme: "",
};

export type Choices = typeof NO_CHOICES;

export const NO_PLACE = { zoom: "", frame: "" };
export const NO_FOCUS = { ...NO_PLACE, search: "", finding: "", function: "", wait: "", waker: "" };

const KEYS = Object.keys(NO_CHOICES) as (keyof Choices)[];
const SAVE_DELAY_MS = 120;
/** After a pause this long, the same gesture is a new step. */
const GESTURE_MS = 900;

/** What a part of the page needs of the store. */
export type StoreOf<Shown> = Pick<
  Store<Shown & Choices>,
  "shown" | "gesture" | "isRestored" | "watch" | "set" | "note" | "toggle"
>;

/** Holds the choices and all that follows from them. Parts of the page keep no selection of their own. */
export class Store<Shown extends Choices> {
  shown: Shown;
  /** What the reader is in the middle of, such as typing a search. */
  gesture: string | undefined;
  /** The choices came from the URL, and not from the reader's last step. */
  isRestored = true;
  private gestureEnds = 0;
  private choices = fromFragment();
  private readonly watchers: [keys: (keyof Shown)[], react: (shown: Shown) => void][] = [];
  private saving: ReturnType<typeof setTimeout> | undefined;

  /** `derive` must give the same object for a part whose inputs are the same, and calls `refresh` if one comes late. */
  constructor(private readonly derive: (choices: Choices, refresh: () => void) => Shown) {
    this.shown = derive(this.choices, () => this.refresh());
    window.addEventListener("hashchange", () => {
      clearTimeout(this.saving);
      [this.choices, this.gesture, this.isRestored] = [fromFragment(), undefined, true];
      this.refresh();
    });
  }

  /** Runs `react` now, and whenever one of `keys` changes. Watchers run in the order given. */
  watch(keys: (keyof Shown)[], react: (shown: Shown) => void): void {
    this.watchers.push([keys, react]);
    react(this.shown);
  }

  /** Each change is a step that Back undoes, except that the changes of one gesture make one step. */
  set(change: Partial<Choices>, gesture?: string): void {
    const next = { ...this.choices, ...change };
    if (KEYS.every((key) => next[key] === this.choices[key])) return;
    const continues = gesture !== undefined && gesture === this.gesture && performance.now() < this.gestureEnds;
    if (this.saving && !continues) this.save("replaceState");
    clearTimeout(this.saving);
    [this.choices, this.gesture, this.isRestored] = [next, gesture, false];
    // Browsers refuse a page that rewrites its URL at every repeat of a key.
    if (continues) this.saving = setTimeout(() => this.save("replaceState"), SAVE_DELAY_MS);
    else this.save("pushState");
    this.refresh();
    this.gestureEnds = performance.now() + GESTURE_MS;
  }

  /** Keeps in the URL what the page shows already. It is no step. */
  note(change: Partial<Choices>): void {
    if (Object.entries(change).every(([key, value]) => this.choices[key as keyof Choices] === value)) return;
    this.choices = { ...this.choices, ...change };
    Object.assign(this.shown, change);
    clearTimeout(this.saving);
    this.saving = setTimeout(() => this.save("replaceState"), SAVE_DELAY_MS);
  }

  toggle(key: keyof Choices, value: string, others: Partial<Choices> = {}): void {
    this.set(this.choices[key] === value ? { [key]: "" } : { ...others, [key]: value });
  }

  private save(method: "pushState" | "replaceState"): void {
    clearTimeout(this.saving);
    this.saving = undefined;
    const chosen = Object.entries(this.choices).filter(([, value]) => value !== "");
    history[method](null, "", `#${new URLSearchParams(chosen)}`);
  }

  private refresh(): void {
    const [before, shown] = [this.shown, this.derive(this.choices, () => this.refresh())];
    this.shown = shown;
    for (const [keys, react] of this.watchers) if (keys.some((key) => before[key] !== shown[key])) react(shown);
  }
}

/** Gives the last result again for as long as the arguments stay the same. */
export function latest<Args extends unknown[], Result>(compute: (...args: Args) => Result): (...args: Args) => Result {
  let last: { args: Args; result: Result } | undefined;
  return (...args) => {
    if (!last?.args.every((arg, at) => arg === args[at])) last = { args, result: compute(...args) };
    return last.result;
  };
}

/** The index that a choice names, if the list has it. */
export function indexIn(list: readonly unknown[], choice: string): number | undefined {
  return /^\d+$/.test(choice) && Number(choice) < list.length ? Number(choice) : undefined;
}

function fromFragment(): Choices {
  const given = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(KEYS.map((key) => [key, given.get(key) ?? ""])) as Choices;
}
