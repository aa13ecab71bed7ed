/** perf's own settings. See perf-config(1). */
import { homedir } from "node:os";
import { join } from "node:path";
import { smallFile } from "../../util/files.ts";

/** The last value that is given. The user's file comes after the system's, and `PERF_CONFIG` takes the place of both. */
export function perfSetting(section: string, name: string): string | undefined {
  const { PERF_CONFIG } = process.env;
  const files = PERF_CONFIG ? [PERF_CONFIG] : ["/etc/perfconfig", join(homedir(), ".perfconfig")];
  let [current, found]: (string | undefined)[] = [];
  for (const line of files.flatMap((file) => smallFile(file)?.toString().split("\n") ?? [])) {
    const [, heading, key, value] = /^\s*(?:\[([^\]]*)\])?\s*(?:([\w-]+)\s*=((?:"[^"]*"|[^"#;])*))?/.exec(line) ?? [];
    current = heading?.toLowerCase() ?? current;
    if (current === section && key?.toLowerCase() === name) found = value.trim().replaceAll('"', "");
  }
  return found;
}
