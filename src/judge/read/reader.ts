import type { Input } from "../../import/open.ts";
import type { Workspace } from "../../import/workspace.ts";
import type { Warn } from "../../util/errors.ts";
import type { Annotator } from "../verify/annotator.ts";

export interface ReadContext {
  /** The input's name, for messages. */
  name: string;
  warn: Warn;
  /** The programs that ran, for input that does not name them. */
  exes: string[];
  progress(bytesDone: number, bytesTotal: number | undefined): void;
}

/** Fills a workspace's profile from one kind of input. */
export interface Reader<Kind extends Input = Input> {
  /** By content, never by name. */
  recognises(input: Input): input is Kind;
  read(input: Kind, workspace: Workspace, context: ReadContext): Promise<Annotator | undefined>;
}
