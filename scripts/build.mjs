import { chmodSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { build } from "esbuild";
import { declarationsOf } from "./declarations.mjs";

await build({
  entryPoints: {
    cli: "src/cli/main.ts",
    "naming-worker": "src/symbolize/thread/worker.ts",
    download: "src/locate/debuginfod/download.ts",
  },
  outdir: "dist",
  outExtension: { ".js": ".cjs" },
  bundle: true,
  platform: "node",
  target: "node20",
  format: "cjs",
  packages: "external",
  banner: { js: "#!/usr/bin/env node" },
  logLevel: "warning",
});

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

chmodSync("dist/cli.cjs", 0o755);

// The command's bundle holds the library too. Node finds names for `import` only in plain assignments.
const names = Object.keys(createRequire(import.meta.url)("../dist/cli.cjs"));
writeFileSync("dist/index.cjs", names.map((name) => `exports.${name} = require("./cli.cjs").${name};\n`).join(""));

const causes = await build({
  entryPoints: ["src/causes/index.ts"],
  bundle: true,
  platform: "node",
  format: "esm",
  write: false,
});
const { CAUSE_IDS } = await import(`data:text/javascript,${encodeURIComponent(causes.outputFiles[0].text)}`);
writeFileSync("dist/index.d.cts", declarationsOf("src/index.ts", { Cause: CAUSE_IDS }));
