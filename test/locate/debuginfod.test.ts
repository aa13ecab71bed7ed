/** Every server and proxy here is this file's own, on loopback. */
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { connect } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { buildProgram, recordingOf, sampleOf } from "../hostile/handmade.ts";
import { buildIdOf, COMPILE_SPIN, shell } from "../support/names.ts";
import { bareEnvironment, CLI, scratchFolder } from "../support/tools.ts";

const folder = scratchFolder();
const { path, bytes, start } = buildProgram(folder);
const id = buildIdOf(path);
const ROUTE = `/buildid/${id}/debuginfo`;
writeFileSync(join(folder, "perf.data"), recordingOf(path, [sampleOf([start("leaf")])]));
shell(folder, `strip program; ${COMPILE_SPIN} -o other`);

const serveFile = (request, response) => response.writeHead(request.url.endsWith(ROUTE) ? 200 : 404).end(bytes);
const withStatus = (status) => (_, response) => response.writeHead(status).end();

async function listen(handle, server = createServer()) {
  const requests = [];
  server.on("request", (request, response) => handle(request, response, requests.push(request)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const host = `127.0.0.1:${server.address().port}`;
  return { server, requests, host, url: `http://${host}/` };
}

const newCache = () => mkdtempSync(join(folder, "cache-"));
const filesIn = (cache) => (existsSync(join(cache, id)) ? readdirSync(join(cache, id)) : []);
const optionsFor = (urls, cache, settings = {}) => ({
  cwd: folder,
  env: { ...bareEnvironment(folder), DEBUGINFOD_URLS: urls, DEBUGINFOD_CACHE_PATH: cache, ...settings },
});

async function lookUp(urls, settings = {}, cache = newCache()) {
  const { stdout, stderr } = await promisify(execFile)(
    process.execPath,
    [CLI, "stacks"],
    optionsFor(urls, cache, settings),
  );
  return { isNamed: JSON.parse(stdout).frames[0].symbol === "leaf", stderr, cache, files: filesIn(cache) };
}

const FOUND = { isNamed: true, stderr: "", files: ["debuginfo"] };
const notFound = (warning) => ({ isNamed: false, stderr: expect.stringMatching(warning), files: [] });

test("a file is fetched once, into the cache that elfutils reads", async () => {
  const { url, requests } = await listen(serveFile);
  const { cache } = await lookUp(url);
  expect(await lookUp(url, {}, cache)).toMatchObject(FOUND);
  const { stdout } = await promisify(execFile)("debuginfod-find", ["debuginfo", id], optionsFor(url, cache));
  expect(readFileSync(stdout.trim()).equals(bytes)).toBe(true);
  expect(requests.map((request) => request.url)).toEqual([ROUTE]);
});

test("a miss is remembered for as long as cache_miss_s says", async () => {
  const { url, requests } = await listen((request, response, count) =>
    (count > 1 ? serveFile : withStatus(404))(request, response),
  );
  const { cache } = await lookUp(url);
  expect(await lookUp(url, {}, cache)).toMatchObject({ isNamed: false, stderr: "" });
  expect(requests).toHaveLength(1);
  writeFileSync(join(cache, "cache_miss_s"), "0\n");
  expect(await lookUp(url, {}, cache)).toMatchObject(FOUND);
});

test("a 503 is tried again, up to DEBUGINFOD_RETRY_LIMIT", async () => {
  const flaky = await listen((request, response, count) =>
    (count > 1 ? serveFile : withStatus(503))(request, response),
  );
  expect(await lookUp(flaky.url)).toMatchObject(FOUND);
  const down = await listen(withStatus(503));
  expect(await lookUp(down.url, { DEBUGINFOD_RETRY_LIMIT: "3" })).toMatchObject(notFound(/HTTP status 503/));
  expect(down.requests).toHaveLength(4);
});

test("a first answer after 12 s is waited for", async () => {
  const { url } = await listen((request, response) => setTimeout(() => serveFile(request, response), 12_000));
  expect(await lookUp(url)).toMatchObject(FOUND);
});

test.each([
  ["DEBUGINFOD_TIMEOUT", /no answer in 1 s/],
  ["DEBUGINFOD_MAXTIME", /longer than DEBUGINFOD_MAXTIME/],
])("%s ends a download that trickles", async (variable, warning) => {
  const { url } = await listen((_, response) => {
    const timer = setInterval(() => response.write("x"), 100);
    response.on("close", () => clearInterval(timer));
  });
  expect(await lookUp(url, { [variable]: "1" })).toMatchObject(notFound(warning));
});

test("a silent server does not hold up one that has the file", async () => {
  const [silent, good] = [await listen(() => {}), await listen(serveFile)];
  expect(await lookUp(`${silent.url} ${good.host}`, { DEBUGINFOD_TIMEOUT: "0" })).toMatchObject(FOUND);
});

test.each([
  ["a page", () => "<html>Please log in</html>"],
  ["another build", () => readFileSync(join(folder, "other"))],
  ["half of the file", () => bytes.subarray(0, bytes.length >> 1)],
])("%s answered with 200 is not stored, and the next server is believed", async (_, contents) => {
  const wrong = await listen((_, response) => response.end(contents()));
  expect(await lookUp(wrong.url)).toMatchObject(notFound(/not a whole ELF file with that build id/));
  const late = await listen((request, response) => setTimeout(() => serveFile(request, response), 300));
  expect(await lookUp(`${wrong.url} ${late.url}`)).toMatchObject({ isNamed: true, files: ["debuginfo"] });
});

test("a page that is already in the cache is replaced", async () => {
  const cache = newCache();
  mkdirSync(join(cache, id));
  writeFileSync(join(cache, id, "debuginfo"), "<html>");
  expect(await lookUp((await listen(serveFile)).url, {}, cache)).toMatchObject(FOUND);
});

test("DEBUGINFOD_MAXSIZE refuses a larger file", async () => {
  const { url } = await listen(serveFile);
  expect(await lookUp(url, { DEBUGINFOD_MAXSIZE: "1000" })).toMatchObject(notFound(/DEBUGINFOD_MAXSIZE/));
});

test("credentials in the URL are sent, never printed, and not passed on by a redirect", async () => {
  const store = await listen(serveFile);
  const { host } = await listen(({ headers }, response) => {
    const isKnown = headers.authorization === `Basic ${btoa("ann:s@cret")}`;
    response.writeHead(isKnown ? 302 : 401, { location: `${store.url}files${ROUTE}` }).end();
  });
  expect(await lookUp(`http://ann:s%40cret@${host}`)).toMatchObject(FOUND);
  expect(store.requests[0].headers.authorization).toBeUndefined();
  const { stderr } = await lookUp(`http://ann:hunter2@${host} http://ann:hunter2/x@[`, { DEBUGINFOD_VERBOSE: "1" });
  expect(stderr).toContain(`http://${host} is not asked again: HTTP status 401`);
  expect(stderr).not.toContain("hunter2");
});

test("DEBUGINFOD_HEADERS_FILE adds headers", async () => {
  const { url, requests } = await listen(serveFile);
  writeFileSync(join(folder, "headers"), "Authorization: Bearer a:b\r\n  \nX-Team:perf");
  expect(await lookUp(url, { DEBUGINFOD_HEADERS_FILE: join(folder, "headers") })).toMatchObject(FOUND);
  expect(requests[0].headers).toMatchObject({ authorization: "Bearer a:b", "x-team": "perf" });
});

test("as in elfutils, upper-case HTTP_PROXY and a missing file of headers are ignored", async () => {
  const [proxy, server] = [await listen(withStatus(502)), await listen(serveFile)];
  const settings = { HTTP_PROXY: proxy.url, DEBUGINFOD_HEADERS_FILE: join(folder, "absent") };
  expect(await lookUp(server.url, settings)).toMatchObject(FOUND);
  expect(proxy.requests).toEqual([]);
});

test("a server that forbids one file stays in use", async () => {
  const { url, requests } = await listen(withStatus(403));
  const { stderr } = await lookUp(url);
  expect(stderr).toMatch(/its debuginfo for \w+ is not used: HTTP status 403/);
  expect(stderr).not.toMatch(/not asked again/);
  expect(requests).toHaveLength(1);
});

test("http goes through a proxy, unless no_proxy names the server", async () => {
  const [proxy, server] = [await listen(serveFile), await listen(serveFile)];
  expect(await lookUp(server.url, { http_proxy: `http://bob:pw@${proxy.host}` })).toMatchObject(FOUND);
  expect(await lookUp(server.url, { ALL_PROXY: proxy.host })).toMatchObject(FOUND);
  expect(proxy.requests.map(({ url }) => url)).toEqual(Array(2).fill(`http://${server.host}${ROUTE}`));
  expect(proxy.requests[0].headers["proxy-authorization"]).toBe(`Basic ${btoa("bob:pw")}`);
  expect(await lookUp(server.url, { http_proxy: proxy.url, no_proxy: "127.0.0.1" })).toMatchObject(FOUND);
  expect([proxy.requests.length, server.requests.length]).toEqual([2, 1]);
});

test("https goes through a tunnel, and needs a certificate that the system trusts", async () => {
  shell(
    folder,
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=test " +
      "-addext subjectAltName=IP:127.0.0.1",
  );
  const [key, cert] = ["key", "cert"].map((name) => readFileSync(join(folder, name)));
  const { host, server } = await listen(serveFile, createSecureServer({ key, cert }));
  const proxy = await listen(withStatus(400));
  const tunnels = [];
  proxy.server.on("connect", (request, client) => {
    tunnels.push(request.url);
    const onward = connect(server.address().port, "127.0.0.1", () => client.write("HTTP/1.1 200 OK\r\n\r\n"));
    client
      .on("error", () => {})
      .pipe(onward)
      .on("error", () => {})
      .pipe(client);
  });
  expect(await lookUp(`https://${host}`)).toMatchObject(notFound(/certificate/));
  const settings = { SSL_CERT_FILE: join(folder, "cert"), https_proxy: proxy.url };
  expect(await lookUp(`https://${host}`, settings)).toMatchObject(FOUND);
  expect(tunnels).toEqual([host]);
});

test("a file:// server is a folder", async () => {
  mkdirSync(join(folder, "tree/buildid", id), { recursive: true });
  writeFileSync(join(folder, "tree", ROUTE), bytes);
  expect(await lookUp(`file://${folder}/none file://${folder}/tree`)).toMatchObject(FOUND);
});

test("ima: words are policies, and a server under ima:enforcing is not asked", async () => {
  const [signed, plain] = [await listen(serveFile), await listen(serveFile)];
  expect(await lookUp(`ima:ignore ${plain.url}`)).toMatchObject(FOUND);
  expect(await lookUp(`ima:enforcing ${signed.url}`)).toMatchObject(notFound(/cannot check signatures/));
  expect(await lookUp(`ima:enforcing ${signed.url} ima:ignore ${plain.url}`)).toMatchObject({ isNamed: true });
  expect(signed.requests).toEqual([]);
});

test("SIGTERM during a download ends it, and leaves nothing in the cache", async () => {
  const cache = newCache();
  const { url } = await listen((_, response) => response.write("x"));
  const child = spawn(process.execPath, [CLI, "stacks"], optionsFor(url, cache));
  await expect.poll(() => filesIn(cache), { timeout: 60_000 }).toHaveLength(1);
  child.kill("SIGTERM");
  // The download shares standard error, so this waits for it too.
  expect(await once(child.stderr.resume(), "close").then(() => filesIn(cache))).toEqual([]);
});
