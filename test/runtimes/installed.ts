/** The runtimes that scripts/install-runtimes.sh installs, and the test programs built for each. */
import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { bareEnvironment, program, run } from "../support/tools.ts";

const CACHE =
  process.env.STACKPROOF_TEST_RUNTIMES ??
  join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "stackproof-test-runtimes");

export const source = (name) => program(`runtimes/${name}`);

/** Undefined, with a message, where it is not installed. */
export function installed(name, path) {
  if (existsSync(join(CACHE, name, ".installed"))) return join(CACHE, name, path);
  console.warn(`Skipping the tests of ${name}: scripts/install-runtimes.sh has not installed it.`);
  return undefined;
}

export const python = (version) => installed(`python-${version}`, "bin/python3");
export const GO = installed("go", "bin/go");
export const GO_CACHE = join(CACHE, "go/cache");
export const DOTNET = installed("dotnet", "lib/dotnet");
export const ERLANG = installed("erlang", "bin");

/** Go's standard library is compiled once, into the cache. */
export function buildGo(folder, args, variables = {}) {
  const offline = {
    GOTOOLCHAIN: "local",
    GOPROXY: "off",
    GOFLAGS: "-buildvcs=false",
    GOCACHE: GO_CACHE,
  };
  const env = { ...bareEnvironment(folder), ...offline, CGO_ENABLED: "0", CC: "gcc", ...variables };
  run(GO, ["build", ...args], { cwd: folder, env });
}

/** With the compiler alone, since `dotnet build` would look for packages. */
export function buildDotnet(folder, name) {
  const only = (parent) => join(parent, readdirSync(parent)[0]);
  const references = only(join(only(join(DOTNET, "packs/Microsoft.NETCore.App.Ref")), "ref"));
  const libraries = ["Runtime", "Collections", "Console"].map((library) => `-r:${references}/System.${library}.dll`);
  const compiler = join(only(join(DOTNET, "sdk")), "Roslyn/bincore/csc.dll");
  const env = { ...bareEnvironment(folder), DOTNET_CLI_TELEMETRY_OPTOUT: "1" };
  const args = [compiler, "-nologo", "-optimize", `-out:${name}.dll`, ...libraries, source(`${name}.cs`)];
  run(join(DOTNET, "dotnet"), args, { cwd: folder, env });
  const [version] = readdirSync(join(DOTNET, "shared/Microsoft.NETCore.App"));
  const runtimeOptions = {
    framework: { name: "Microsoft.NETCore.App", version },
    configProperties: { "System.Globalization.Invariant": true },
  };
  writeFileSync(join(folder, `${name}.runtimeconfig.json`), JSON.stringify({ runtimeOptions }));
}
