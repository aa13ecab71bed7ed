import { createHash } from "node:crypto";
import { chmodSync, copyFileSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, join } from "node:path";
import { setFlagsFromString } from "node:v8";
import { build, transformSync } from "esbuild";

const FOR_NODE = {
  outdir: "dist",
  outExtension: { ".js": ".cjs" },
  bundle: true,
  platform: "node",
  target: "node20",
  packages: "external",
  logLevel: "warning",
};

rmSync("dist", { recursive: true, force: true });
await build({
  ...FOR_NODE,
  entryPoints: { download: "src/binary/locate/debuginfod/download.ts", drain: "src/live/recorder/thread.ts" },
  format: "cjs",
});

await import("./wasm.mjs");

// The HTML report's script and styles, which `renderHtml` puts into each report.
await build({
  entryPoints: {
    report: "src/output/html/page/report/main.ts",
    diff: "src/output/html/page/diff/main.ts",
    style: "src/output/html/page/style.css",
  },
  outdir: "dist/page",
  bundle: true,
  minify: true,
  target: "es2022",
  logLevel: "warning",
});

// The command and the library share their code, in parts, so that a run loads only those that it needs.
const { outputFiles: parts } = await build({
  ...FOR_NODE,
  entryPoints: { main: "src/cli/main.ts", index: "src/index.ts" },
  format: "esm",
  splitting: true,
  write: false,
  // Every run needs this one package, which so gets stored bytecode too.
  alias: { commander: "./node_modules/commander/index.js" },
});
copyFileSync("node_modules/commander/LICENSE", "dist/commander.LICENSE");

/**
 * esbuild splits only ES modules, which cannot have stored bytecode. Its own conversion would put a getter in the way of
 * every call from one part to another, so it is left only the imports of packages.
 */
function asCommonJs(part) {
  const linked = part
    .replace(/^import \{([^}]*)\} from ("\.\/.*");$/gm, (_, names, path) => {
      return `var {${names.replaceAll(" as ", ": ")}} = require(${path});`;
    })
    // Node finds names for `import` only in plain assignments.
    .replace(/^export \{([^}]*)\};$/m, (_, names) =>
      names.replace(/([\w$]+)(?: as ([\w$]+))?,?/g, (_, local, name = local) => `exports.${name} = ${local};`),
    )
    .replace(/\bimport\(("\.\/[^"]*")\)/g, "Promise.resolve(require($1))")
    .replace(/\bimport\((?=")/g, "importPackage(");
  const converted = transformSync(linked, { format: "cjs", platform: "node", target: "node20" })
    // Each of these takes milliseconds to load, and most runs never call it.
    .code.replace(
      /= (?:__)?require\((?="node:(child_process|crypto|net|stream|tty|worker_threads|timers\/promises)"\);)/g,
      "= requireOnUse(",
    )
    // esbuild leaves regular expressions as they are, and one wide character would make V8 widen the whole source.
    .replace(/[\u0080-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  // See the launcher for `importPackage`.
  return `"use strict";
${converted}
function importPackage(name) { return module.importPackage?.(name) ?? import(name); }
function requireOnUse(name, loaded) { return new Proxy({}, { get: (_, key) => (loaded ??= require(name))[key] }); }
`;
}

// What one build has learnt of a binary is no use to another. The demangler is part of the build.
const hash = createHash("sha1").update(readFileSync("dist/wasm/demangle.wasm"));
const id = parts.reduce((sum, { contents }) => sum.update(contents), hash).digest("hex");
for (const { path, text } of parts) writeFileSync(path, asCommonJs(text).replace(/\bSTACKPROOF_BUILD\b/g, `"${id}"`));

copyFileSync("scripts/launcher.cjs", "dist/cli.cjs");
chmodSync("dist/cli.cjs", 0o755);

const { compile, bytecodeFolder } = createRequire(import.meta.url)("../dist/cli.cjs");
mkdirSync(bytecodeFolder);
for (const name of parts.map(({ path }) => basename(path))) {
  // V8 would compile each function at its first call. The bytecode is refused unless the flags end as they began.
  setFlagsFromString("--no-lazy");
  const script = compile(name);
  setFlagsFromString("--lazy");
  writeFileSync(join(bytecodeFolder, `${name}.bin`), script.createCachedData());
}
