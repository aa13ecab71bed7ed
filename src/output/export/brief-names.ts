/** Short forms of names, for where the whole does not fit. */
import { withoutArguments } from "../../util/cxx-names.ts";

const LONG_NAME = 40;

/** Drops a long C++ or Rust name's template arguments and parameters. */
export function briefName(name: string): string {
  return name.length <= LONG_NAME ? name : withoutArguments(name);
}

/** At most `room` characters. Leading namespaces go first, since the last part says the most. */
export function fitted(name: string, room: number): string {
  let text = name;
  while (text.length > room && text.includes("::")) text = text.slice(text.indexOf("::") + 2);
  return text.length > room ? `${text.slice(0, room - 1)}…` : text;
}
