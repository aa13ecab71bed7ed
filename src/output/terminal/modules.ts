import type { ModuleReport } from "../../query/check-report.ts";
import { counted, grouped, printable } from "../../util/text.ts";
import type { Style } from "./style.ts";

/** For each module, what was used, and each path that was tried with the reason it was refused. */
export function renderModules(modules: ModuleReport[], style: Style): string {
  return modules.map((module) => `\n${moduleLines(module, style).join("\n")}\n`).join("");
}

function moduleLines(module: ModuleReport, style: Style): string[] {
  const facts = [
    module.framePointers === null ? [] : `frame pointers in ${module.framePointers}% of functions`,
    module.unwindTables === null ? [] : `${module.unwindTables ? "" : "no "}unwind tables`,
    `names: ${module.symbols}`,
  ].flat();
  const attempts = module.searches.flatMap(({ purpose, attempts }) =>
    attempts.map(({ path, outcome, reason }) => {
      const line = printable(`  ${purpose} ${outcome === "used" ? "used" : "tried"}: ${path} (${reason})`);
      return outcome === "used" ? line : outcome === "absent" ? style.dim(line) : style.yellow(line);
    }),
  );
  return [
    `${style.bold(printable(module.path))}: in ${counted(module.samples, "sample")}, broke ${grouped(module.broken)}`,
    `  ${facts.join("; ")}`,
    ...attempts,
  ];
}
