import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { declarationsOf } from "./declarations.mjs";

// The command's bundle holds the library too. Node finds names for `import` only in plain assignments.
const names = Object.keys(createRequire(import.meta.url)("../dist/cli.cjs"));
writeFileSync("dist/index.cjs", names.map((name) => `exports.${name} = require("./cli.cjs").${name};\n`).join(""));
writeFileSync("dist/index.d.cts", declarationsOf("src/index.ts"));
