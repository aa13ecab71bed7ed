import type { Analysis } from "../../analysis/analysis.ts";
import type { Report } from "../../diagnose/report.ts";
import { InputError } from "../../util/errors.ts";

export function renderHtml(_analysis: Analysis, _report: Report): string {
  throw new InputError("this build has no HTML report");
}
