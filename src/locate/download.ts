/** A program: prints `found`, `absent` or what went wrong. The timeout is for silence, so a large download may take longer. */
import { mkdirSync, openSync, renameSync, rmSync, writeFileSync, writeSync } from "node:fs";
import { dirname } from "node:path";

const [url, target, timeout, limit] = process.argv.slice(2);
const partial = `${target}.${process.pid}`;
const timer = setTimeout(() => finish(`no answer in ${timeout} s`), Number(timeout) * 1000);

function finish(result: string): void {
  rmSync(partial, { force: true });
  writeSync(1, result);
  process.exit();
}

async function download(): Promise<string> {
  const response = await fetch(url);
  if (!response.ok) return response.status === 404 ? "absent" : `HTTP status ${response.status}`;
  mkdirSync(dirname(target), { recursive: true, mode: 0o700 });
  const file = openSync(partial, "wx");
  let size = 0;
  for await (const chunk of response.body as unknown as AsyncIterable<Uint8Array>) {
    size += chunk.length;
    if (size > Number(limit)) return "the file is too large";
    writeFileSync(file, chunk);
    timer.refresh();
  }
  renameSync(partial, target);
  return "found";
}

for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => finish("interrupted"));
download().then(finish, (error) => finish(error.cause?.message || error.cause?.code || error.message));
