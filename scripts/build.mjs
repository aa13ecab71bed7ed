import { createHash } from "node:crypto";
import { chmodSync, copyFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { setFlagsFromString } from "node:v8";
import { build } from "esbuild";

const require = createRequire(import.meta.url);

rmSync("dist", { recursive: true, force: true });
await build({
  entryPoints: {
    bundle: "src/cli/main.ts",
    download: "src/binary/locate/debuginfod/download.ts",
    drain: "src/live/recorder/thread.ts",
  },
  outdir: "dist",
  outExtension: { ".js": ".cjs" },
  bundle: true,
  platform: "node",
  target: "node20",
  format: "cjs",
  // Every run needs this one package, which so gets stored bytecode too.
  alias: { commander: "./node_modules/commander/index.js" },
  packages: "external",
  logLevel: "warning",
});

copyFileSync("node_modules/commander/LICENSE", "dist/commander.LICENSE");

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

// See the launcher for `importPackage`.
const bundle = readFileSync("dist/bundle.cjs", "utf8")
  .replace(/\bimport\((?=")/g, "importPackage(")
  // Each of these takes milliseconds to load, and most runs never call it.
  .replace(
    /= require\((?="node:(child_process|crypto|net|stream|tty|worker_threads|timers\/promises)"\);)/g,
    "= requireOnUse(",
  )
  // esbuild leaves regular expressions as they are, and one wide character would make V8 widen the whole source.
  .replace(/[^\p{ASCII}]/gu, (wide) =>
    wide
      .split("")
      .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
      .join(""),
  );
// What one build has learnt of a binary is no use to another. The demangler is part of the build.
const id = createHash("sha1").update(bundle).update(readFileSync("dist/wasm/demangle.wasm")).digest("hex");
const ADDED = `
var importPackage = module.importPackage ?? ((name) => import(name));
function requireOnUse(name, loaded) { return new Proxy({}, { get: (_, key) => (loaded ??= require(name))[key] }); }
`;
writeFileSync("dist/bundle.cjs", bundle.replace(/\bSTACKPROOF_BUILD\b/g, `"${id}"`) + ADDED);
copyFileSync("scripts/launcher.cjs", "dist/cli.cjs");
chmodSync("dist/cli.cjs", 0o755);

// V8 would compile each function at its first call. The bytecode is refused unless the flags end as they began.
const { compile, bytecodePath } = require("../dist/cli.cjs");
setFlagsFromString("--no-lazy");
const script = compile();
setFlagsFromString("--lazy");
writeFileSync(bytecodePath, script.createCachedData());

// The command's bundle holds the library too. Node finds names for `import` only in plain assignments.
const names = Object.keys(require("../dist/bundle.cjs"));
writeFileSync("dist/index.cjs", names.map((name) => `exports.${name} = require("./bundle.cjs").${name};\n`).join(""));
