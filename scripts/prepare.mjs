/**
 * Builds dist/ on `npm ci`, `npm pack` and installs from git.
 *
 * For a git URL, npm runs `npm install` in a temporary clone. Under `-g` that inner run is global too, by mistake: it
 * fetches no build tools, moves the folder being installed aside, and puts a link to the clone in its place.
 */
import { execSync } from "node:child_process";
import { cpSync, existsSync, readdirSync, realpathSync, renameSync, unlinkSync } from "node:fs";
import { join } from "node:path";

const { npm_config_global_prefix: prefix, npm_package_name: name, _PACOTE_NO_PREPARE_: inClone } = process.env;

function undoGlobalLink() {
  const modules = join(prefix, "lib/node_modules");
  const link = join(modules, name);
  if (!existsSync(link) || realpathSync(link) !== realpathSync(".")) return;
  const aside = readdirSync(modules).find((entry) => new RegExp(`^\\.${name}-\\w{8}$`).test(entry));
  if (!aside) return;
  unlinkSync(link);
  renameSync(join(modules, aside), link);
  // The outer run unpacks dependencies meanwhile, and some may have come through the link.
  if (existsSync("node_modules")) cpSync("node_modules", join(link, "node_modules"), { recursive: true, force: false });
}

if (inClone) undoGlobalLink();
if (!existsSync("node_modules/esbuild")) {
  const local = "--global=false --location=project --prefix=. --dry-run=false";
  execSync(`npm ci ${local} --include=dev --include=optional --ignore-scripts --no-audit`, { stdio: ["ignore", 2, 2] });
}
await import("./build.mjs");
await import("./declarations.mjs");
