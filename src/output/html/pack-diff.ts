import type { DiffTree } from "../../query/diff/margins.ts";
import type { DiffReport } from "../../query/diff/report.ts";
import { unitFromReport } from "../../query/subject.ts";
import { printable } from "../../util/text.ts";
import type { PageFunction } from "./data.ts";
import { WHOLE_PROFILE } from "./data.ts";
import type { DiffPageData } from "./diff-data.ts";

export function packDiff(report: DiffReport, { tree, own, margins }: DiffTree): DiffPageData {
  const column = (value: (node: number) => number): number[] =>
    Array.from({ length: tree.size }, (_, node) => value(node));
  const functions = report.functions.map(
    (row): PageFunction => ({
      name: printable(row.function),
      module: printable(row.module),
      kind: "physical",
      definedIn: row.definedIn,
    }),
  );
  return {
    report,
    unit: unitFromReport(report.unit),
    margins,
    functions: [WHOLE_PROFILE, ...functions],
    nodes: {
      backToParent: column((node) => node - tree.parent(node)),
      functions: column((node) => tree.label(node) + 1),
      before: column((node) => own.before.get(node)),
      after: column((node) => own.after.get(node)),
      variance: column((node) => own.variance.get(node)),
    },
  };
}
