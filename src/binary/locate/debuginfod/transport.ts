/** One request to a server, by the conventions of curl, which elfutils uses. */
import { createReadStream, readFileSync, statSync } from "node:fs";
import { unescape as percentDecoded } from "node:querystring";
import { fileURLToPath } from "node:url";
import { EnvHttpProxyAgent, fetch, Headers } from "undici";
import { version } from "../../../../package.json";
import { unlessFileProblem } from "../../../util/files.ts";

export interface Reply {
  /** HTTP's. */
  status: number;
  /** As announced; 0 if it was not. */
  size: number;
  body(): AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
}

export async function get(address: string, signal: AbortSignal): Promise<Reply> {
  const url = new URL(withScheme(address));
  if (url.protocol === "file:") {
    const path = fileURLToPath(url);
    const stats = unlessFileProblem(() => statSync(path));
    return {
      status: stats?.isFile() ? 200 : 404,
      size: stats?.size ?? 0,
      body: () => createReadStream(path, { signal }),
    };
  }
  const headers = headersFor(url);
  url.username = "";
  url.password = "";
  const dispatcher = new EnvHttpProxyAgent({
    // Left to itself, the agent would send https through the proxy for http.
    httpProxy: url.protocol === "http:" ? proxyFor("http") : "",
    httpsProxy: proxyFor("https"),
    // The caller's signal keeps the time. Proxies seldom allow a tunnel to a plain http port.
    ...{ headersTimeout: 0, bodyTimeout: 0, proxyTunnel: false },
  });
  const response = await fetch(url, { headers, dispatcher, signal });
  const size = Number(response.headers.get("x-debuginfod-size") ?? response.headers.get("content-length")) || 0;
  return { status: response.status, size, body: () => response.body ?? [] };
}

function withScheme(address: string): string {
  return address.includes("://") ? address : `http://${address}`;
}

function proxyFor(scheme: string): string {
  const names = [`${scheme}_proxy`, "all_proxy"].flatMap((name) => [name, name.toUpperCase()]);
  // A CGI program gets this variable from a request's `Proxy` header, so curl never reads it.
  const proxy = names
    .filter((name) => name !== "HTTP_PROXY")
    .map((name) => process.env[name])
    .find(Boolean);
  return proxy ? withScheme(proxy) : "";
}

function headersFor({ username, password }: URL): Headers {
  const headers = new Headers({ "user-agent": `stackproof/${version}` });
  if (username || password) {
    headers.set("authorization", `Basic ${Buffer.from(percentDecoded(`${username}:${password}`)).toString("base64")}`);
  }
  const file = process.env.DEBUGINFOD_HEADERS_FILE;
  for (const line of (file && unlessFileProblem(() => readFileSync(file, "latin1").split("\n"))) || []) {
    const [, name, value] = /^([\w!#$%&'*+.^`|~-]+):([^\0\r]*)\r?$/.exec(line) ?? [];
    if (name) headers.set(name, value);
  }
  return headers;
}
