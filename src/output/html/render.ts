import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import type { Profile } from "../../profile/profile.ts";
import type { DiffTree } from "../../query/diff/margins.ts";
import type { DiffReport } from "../../query/diff/report.ts";
import { printable } from "../../util/text.ts";
import { titleOf } from "../export/changes.ts";
import { escapeMarkup } from "../export/markup.ts";
import type { PageData } from "./data.ts";
import type { DiffPageData } from "./diff-data.ts";
import { type PageOptions, packPage } from "./pack.ts";
import { packDiff } from "./pack-diff.ts";

export function renderHtml(profile: Profile, options: PageOptions): string {
  const packed = packPage(profile, options);
  return page("report.js", basename(profile.file), packed.data, packed.profile);
}

export function renderDiffHtml(report: DiffReport, tree: DiffTree): string {
  return page("diff.js", titleOf(report), packDiff(report, tree));
}

/** One file that needs nothing else. Its data is `size of the JSON (4 bytes) │ JSON │ profile`, compressed. */
function page(scriptName: string, title: string, content: PageData | DiffPageData, profile: Uint8Array[] = []): string {
  const { gzipSync } = require("node:zlib") as typeof import("node:zlib");
  const [script, style] = [builtFile(scriptName), builtFile("style.css")];
  const policy = `default-src 'none'; img-src data:; worker-src data:; script-src ${hashOf(script)}; style-src ${hashOf(style)}`;
  const json = Buffer.from(JSON.stringify(content));
  const bytes = Buffer.concat([new Uint8Array(Uint32Array.of(json.length).buffer), json, ...profile]);
  const data = gzipSync(bytes, { level: 3 }).toString("base64");
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${escapeMarkup(printable(title))} · stackproof</title>
<link rel="icon" href="data:,">
<style>${style}</style>
</head>
<body>
<noscript>This report needs JavaScript. It makes no network request.</noscript>
<script id="data" type="application/octet-stream">${data}</script>
<script>${script}</script>
</body>
</html>
`;
}

/** The build puts the page's code beside the program's. */
function builtFile(name: string): string {
  return readFileSync(join(__dirname, "page", name), "utf8");
}

function hashOf(source: string): string {
  const { createHash } = require("node:crypto") as typeof import("node:crypto");
  return `'sha256-${createHash("sha256").update(source).digest("base64")}'`;
}
