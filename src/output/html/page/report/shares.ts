/** A function's or a module's figures, as `top` gives them. */

import { type Subject, unitFromReport } from "../../../../query/subject.ts";
import type { Sums } from "../../../../query/sums.ts";
import { sharesOf } from "../../../../query/top.ts";
import { amountOf } from "../../../export/amounts.ts";
import { shareWordsFor } from "../../../export/shares.ts";
import { el, withAttributes } from "../dom.ts";
import type { Column } from "../table.ts";

const TOTAL_HINT = "With its callees. A range allows for stacks that lack callers, and ± is the 95% margin of sampling";

export function shareCells({
  whole,
  accounting,
  total,
  stacks,
  unit,
}: Subject): Record<"self" | "total", (sums: Sums) => HTMLElement> {
  const words = shareWordsFor({ ...accounting, total, samples: stacks.samples });
  const amount = (weight: number): string => amountOf(weight, unitFromReport(unit));
  const cell = (column: "self" | "total") => (sums: Sums) => {
    const shares = sharesOf(sums, whole);
    const [weight, interval] = [shares[column], shares[`${column}Interval`]];
    const [share, margin] = words(weight, interval, column === "total" ? shares.totalRange : undefined).split(/(?= ±)/);
    const title = `${amount(weight)}; at 95%, ${interval.map(amount).join(" to ")}`;
    return withAttributes(el("span", weight > 0 ? "" : "muted", share, margin && el("span", "margin muted", margin)), {
      title,
    });
  };
  return { self: cell("self"), total: cell("total") };
}

export function shareColumns<Row extends { sums: Sums }>(subject: Subject): Column<Row>[] {
  const cells = shareCells(subject);
  return [
    {
      heading: "Self",
      className: "number with-margin",
      cell: ({ sums }) => cells.self(sums),
      order: ({ sums }) => sums.self,
    },
    {
      heading: "Total",
      className: "number with-margin",
      cell: ({ sums }) => cells.total(sums),
      order: ({ sums }) => sums.total,
      hint: TOTAL_HINT,
    },
  ];
}
