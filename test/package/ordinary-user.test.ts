/** Installs and profiles as a user with no privilege, and with no perf or compiler on PATH. */
import { cpSync, mkdirSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { perfRefused, ROOT, run, scratchFolder } from "../support/tools.ts";

const folder = scratchFolder();
const [bin, source] = ["bin", "source"].map((name) => join(folder, name));
const NOBODY = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {};
const env = {
  PATH: bin,
  HOME: folder,
  npm_config_registry: run("npm", ["config", "get", "registry"]).trim(),
  npm_config_audit: "false",
  NODE_EXTRA_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS,
};
const asUser = (command, args, cwd = folder) => run(command, args, { cwd, env, ...NOBODY });
const spin = (rounds) =>
  `function spin() { let x = 1; for (let i = 0; i < ${rounds}; i++) x = (x * 31 + i) % 1009; return x; } spin();`;

beforeAll(() => {
  mkdirSync(bin);
  symlinkSync(process.execPath, join(bin, "node"));
  // git's own scripts need the last three.
  for (const tool of ["npm", "sh", "git", "basename", "sed", "uname"])
    symlinkSync(realpathSync(run("sh", ["-c", `command -v ${tool}`]).trim()), join(bin, tool));
  for (const name of [
    "package.json",
    "package-lock.json",
    "tsconfig.json",
    "CHANGELOG.md",
    "src",
    "scripts",
    "demo",
    "docs",
  ])
    cpSync(join(ROOT, name), join(source, name), { recursive: true });
  writeFileSync(join(folder, "slow.js"), spin(4e7));
  writeFileSync(join(folder, "fast.js"), spin(1e3));
  if (NOBODY.uid) run("chown", ["-hR", `${NOBODY.uid}:${NOBODY.gid}`, folder]);
  const author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"];
  for (const args of [["init"], ["add", "."], [...author, "commit", "-m", "Copy"]]) asUser("git", args, source);
});

const ROUTES = {
  git: () => [`git+file://${source}`],
  // What the first route installed is what a release would pack.
  "tarball, with no install scripts": () => {
    const installed = join(folder, "0/lib/node_modules/stackproof");
    const { scripts, ...manifest } = JSON.parse(readFileSync(join(installed, "package.json"), "utf8"));
    writeFileSync(join(installed, "package.json"), JSON.stringify(manifest));
    return ["--ignore-scripts", join(folder, asUser("npm", ["pack", "--silent", installed]).trim())];
  },
};

describe.skipIf(perfRefused).each(Object.keys(ROUTES).map((route, at) => [route, join(folder, `${at}`)]))(
  "from %s",
  (route, prefix) => {
    const stackproof = (...args) => asUser(join(prefix, "bin/stackproof"), args);
    beforeAll(() => void asUser("npm", ["install", "--global", "--prefix", prefix, ...ROUTES[route]()]), 600_000);

    test("record, top and view work", () => {
      expect(stackproof("record", "--", "node", "slow.js")).toContain("Wrote perf.data");
      expect(JSON.parse(stackproof("top", "--json", "--hide-runtime")).functions[0].function).toBe("spin");
      stackproof("view", "-o", join(prefix, "page.html"));
      expect(readFileSync(join(prefix, "page.html"), "utf8")).toContain("<script");
    });

    test("compare works", () => {
      const report = JSON.parse(stackproof("compare", "--json", "-r", "2", "-w", "0", "node slow.js", "node fast.js"));
      expect(report.change.percent).toBeLessThan(-20);
      expect(report.functions[0].function).toBe("spin");
    });
  },
);
