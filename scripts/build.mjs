import { build } from "esbuild";

await build({
  entryPoints: { cli: "src/cli/main.ts" },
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
  entryPoints: ["src/output/html/page/main.ts", "src/output/html/page/style.css"],
  outdir: "dist/page",
  bundle: true,
  minify: true,
  target: "es2022",
  logLevel: "warning",
});
