import type { OtherInput } from "../../input/open.ts";
import { InputError, type Warn } from "../../util/errors.ts";
import type { Amend } from "../analysis.ts";
import type { Workspace } from "../workspace.ts";

/** Fills the workspace's profile from text. */
export async function readText(_input: OtherInput, name: string, _workspace: Workspace, _warn: Warn): Promise<Amend> {
  throw new InputError(`${name} is not a perf recording`);
}
