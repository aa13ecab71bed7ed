import { writeFileSync } from "node:fs";
import { build } from "esbuild";
import { declarationsOf } from "./declarations.mjs";

await build({
  entryPoints: ["src/index.ts"],
  outfile: "dist/index.cjs",
  bundle: true,
  platform: "node",
  target: "node20",
  format: "cjs",
  packages: "external",
  logLevel: "warning",
});
writeFileSync("dist/index.d.cts", declarationsOf("src/index.ts"));
