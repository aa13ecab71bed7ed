#!/usr/bin/env node
/** Becomes dist/cli.cjs. Runs the bundle from the bytecode that the build stored, if this same Node made it. */
const { existsSync, readFileSync, statSync } = require("node:fs");
const { wrap } = require("node:module");
const { join } = require("node:path");
const { Script } = require("node:vm");

const filename = join(__dirname, "bundle.cjs");
// V8 checks its version and flags, but cannot tell one build of that version from another.
const bytecodePath = join(__dirname, `${process.version}-${process.arch}-${statSync(process.execPath).size}.bytecode`);
const compile = (cachedData) => new Script(wrap(readFileSync(filename).toString("latin1")), { filename, cachedData });

if (require.main === module) {
  // Code that was not loaded by Node itself cannot use `import()`.
  module.importPackage = (name) => import(name);
  const run = compile(existsSync(bytecodePath) ? readFileSync(bytecodePath) : undefined).runInThisContext();
  run(exports, require, module, __filename, __dirname);
} else module.exports = { compile, bytecodePath };
