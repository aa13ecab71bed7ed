/**
 * Gathers the library's types into one file: `node scripts/declarations.mjs [OUTPUT]`. It runs the compiler, which takes
 * longer than all of `npm run build`, so only a package gets it.
 */
import { writeFileSync } from "node:fs";
import { generateDtsBundle } from "dts-bundle-generator";

const [output = "dist/index.d.cts"] = process.argv.slice(2);
const entry = { filePath: "src/index.ts", output: { noBanner: true, exportReferencedTypes: false } };
// That configuration leaves checking to `npm run lint`, and leaves out the DOM, which has a `Report` too.
const [declarations] = generateDtsBundle([entry], { preferredConfigPath: "scripts/declarations.tsconfig.json" });
const internal = /^declare class (\w+)/m.exec(declarations);
if (internal) throw new Error(`a public type mentions the internal class ${internal[1]}`);
writeFileSync(output, declarations);
