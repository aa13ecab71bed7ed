// Data flows one way: a folder may import only from the folders before it.
const LAYERS = "util profile binary import judge query output live cli".split(" ");
const PURE = "binary/(formats|arch|runtimes|code)|import/unwind|judge/(verify|repair)";

module.exports = {
  forbidden: [
    ...LAYERS.slice(0, -1).map((layer, index) => ({
      name: `${layer}-imports-downstream`,
      severity: "error",
      from: { path: `^src/${layer}/` },
      to: { path: `^src/(${LAYERS.slice(index + 1).join("|")})/` },
    })),
    { name: "unknown-folder", severity: "error", from: {}, to: { path: `^src/(?!(${LAYERS.join("|")})/)[^/]+/` } },
    {
      name: "io-in-pure-code",
      severity: "error",
      from: { path: `^src/(${PURE})/` },
      to: { path: "^(node:)?(fs|child_process|net|https?)(/|$)" },
    },
    {
      name: "answers-come-from-the-profile-alone",
      severity: "error",
      from: { path: "^src/(query|output)/" },
      to: { path: "^src/(binary|import|judge)/" },
    },
    { name: "circular", severity: "error", from: {}, to: { circular: true } },
    { name: "library-imports-cli", severity: "error", from: { path: "^src/index" }, to: { path: "^src/cli/" } },
    {
      name: "architecture-outside-its-interface",
      severity: "error",
      from: { pathNot: "^src/binary/arch/" },
      to: { path: "^src/binary/arch/[^/]+/" },
    },
  ],
  options: {
    doNotFollow: { path: "node_modules" },
    tsPreCompilationDeps: true,
    tsConfig: { fileName: "tsconfig.json" },
  },
};
