// Node 20 cannot run TypeScript, so this bundles one benchmark in memory and runs it.
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const BENCHMARKS = [
  "accuracy",
  "compare",
  "page",
  "runtimes",
  "runtime-cost",
  "blocked-cost",
  "intervals",
  "recorder",
  "speed",
  "scale",
  "server",
];
const [name] = process.argv.splice(2, 1);
if (!BENCHMARKS.includes(name)) {
  console.error(`Usage: node bench/run.mjs ${BENCHMARKS.join("|")} [--help]`);
  process.exit(2);
}

const { outputFiles } = await build({
  entryPoints: [fileURLToPath(new URL(`${name}.ts`, import.meta.url))],
  bundle: true,
  write: false,
  platform: "node",
  format: "esm",
  define: { "import.meta.url": JSON.stringify(import.meta.url) },
  footer: { js: `//# sourceURL=${name}.bundle.js` },
});
try {
  await import(`data:text/javascript,${encodeURIComponent(outputFiles[0].text)}`);
} catch (error) {
  console.error(`${name}: ${error.message}`);
  process.exitCode = 2;
}
