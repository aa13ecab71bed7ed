#!/usr/bin/env node
/** Becomes dist/cli.cjs. Runs the program's parts from the bytecode that the build stored, if this same Node made it. */
const { existsSync, readFileSync, statSync } = require("node:fs");
const { wrap } = require("node:module");
const { join } = require("node:path");
const { setFlagsFromString } = require("node:v8");
const { Script } = require("node:vm");

// A run lasts seconds, and most of its code is only briefly hot. V8's usual inlining makes optimising it cost about as
// much as running it. Bytecode holds only under the flags that it was made with, so this comes first.
setFlagsFromString("--max-inlined-bytecode-size-cumulative=200");

// V8 checks its version and flags, but cannot tell one build of that version from another.
const bytecodeFolder = join(
  __dirname,
  `bytecode-${process.version}-${process.arch}-${statSync(process.execPath).size}`,
);
const hasBytecode = existsSync(bytecodeFolder);
const loaded = new Map();

function compile(part, cachedData) {
  const filename = join(__dirname, part);
  return new Script(wrap(readFileSync(filename).toString("latin1")), { filename, cachedData });
}

function load(name) {
  if (!name.startsWith("./")) return require(name);
  if (!loaded.has(name)) {
    const script = compile(name, hasBytecode ? readFileSync(join(bytecodeFolder, `${name}.bin`)) : undefined);
    // Code that was not loaded by Node itself cannot use `import()`.
    const part = { exports: {}, importPackage: (name) => import(name) };
    script.runInThisContext()(
      part.exports,
      Object.assign(load, { resolve: require.resolve }),
      part,
      __filename,
      __dirname,
    );
    loaded.set(name, part.exports);
  }
  return loaded.get(name);
}

if (require.main === module) load("./main.cjs");
else module.exports = { compile, bytecodeFolder };
