import { briefName } from "../../../export/brief-names.ts";
import type { PageFunction } from "../../data.ts";

const PATIENCE_MS = 15_000;

/** A regular expression can run for ever, and only a worker can be stopped. */
const WORKER = `let spellings;
onmessage = ({ data }) => {
  if (Array.isArray(data)) spellings = data;
  else postMessage(spellings.map((names) => names.some((name) => data.test(name))));
};`;

/** By function, whether it matches; or else why that is not known. */
export type Found = { matches: boolean[]; trouble?: undefined } | { matches?: undefined; trouble: string };

/** Finds code by its full name or by the short one that the page prints. Threads and causes are not code. */
export class Search {
  private spellings: string[][] | undefined;
  private worker: Worker | undefined;
  private deadline: ReturnType<typeof setTimeout> | undefined;
  private text = "";
  private found: Found | undefined;

  constructor(private readonly functions: PageFunction[]) {}

  /** Plain text matches in either case. `/text/` is a regular expression, whose answer may wait for `refresh`. */
  find(text: string, refresh: () => void): Found | undefined {
    if (text === this.text) return this.found;
    if (this.deadline) this.stop();
    this.text = text;
    const [, source, flags] = /^\/(.+)\/(i?)$/.exec(text.trim()) ?? [];
    const test = source ? !flags && inOrder(source) : containing(text.trim());
    if (test) this.found = { matches: this.names().map((names) => names.some(test)) };
    else this.found = source ? this.start(source, flags, refresh) : undefined;
    return this.found;
  }

  private names(): string[][] {
    this.spellings ??= this.functions.map(({ name, kind }) =>
      kind === "heading" ? [] : [...new Set([name, briefName(name)])],
    );
    return this.spellings;
  }

  private start(source: string, flags: string, refresh: () => void): Found {
    let pattern: RegExp;
    try {
      pattern = new RegExp(withoutOuterWildcards(new RegExp(source).source), flags);
    } catch {
      return { trouble: "not a valid regular expression" };
    }
    if (!this.worker) {
      this.worker = new Worker(`data:text/javascript,${encodeURIComponent(WORKER)}`);
      this.worker.postMessage(this.names());
    }
    const finish = (found: Found): void => {
      clearTimeout(this.deadline);
      [this.found, this.deadline] = [found, undefined];
      refresh();
    };
    this.worker.onmessage = ({ data }) => finish({ matches: data });
    this.worker.postMessage(pattern);
    this.deadline = setTimeout(() => {
      this.stop();
      finish({ trouble: "this regular expression takes too long" });
    }, PATIENCE_MS);
    return { trouble: "searching…" };
  }

  private stop(): void {
    clearTimeout(this.deadline);
    if (this.worker) this.worker.onmessage = null;
    this.worker?.terminate();
    [this.worker, this.deadline] = [undefined, undefined];
  }
}

type Test = (name: string) => boolean;

/** The page cuts a long name short with an ellipsis, which is copied along with it. */
function containing(text: string): Test | undefined {
  const lower = text.replace(/(?<=.)…$/, "").toLowerCase();
  return text === "" ? undefined : (name) => name.toLowerCase().includes(lower);
}

/** Words joined by `.*` are the commonest pattern, and backtracking over a long C++ name the slowest way to find them. */
export function inOrder(source: string): Test | undefined {
  const words = source.split(".*");
  if (words.some((word) => /[$()*+.?[\\\]^{|}]/.test(word))) return undefined;
  return (name) => {
    let from = 0;
    return words.every((word) => {
      const at = name.indexOf(word, from);
      from = at + word.length;
      return at >= 0;
    });
  };
}

/** `.*` at either end changes no answer, and multiplies the work by the length of the name. */
export function withoutOuterWildcards(source: string): string {
  return source.replace(/^\^?(?:\.\*\??)+/, "").replace(/(?<=(?:^|[^\\])(?:\\\\)*)(?:\.\*\??)+\$?$/, "");
}
