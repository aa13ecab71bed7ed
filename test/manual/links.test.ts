import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../support/tools.ts";

const pages = readdirSync(join(ROOT, "docs"))
  .filter((name) => name.endsWith(".md"))
  .map((name) => `docs/${name}`);
const read = (page) => readFileSync(join(ROOT, page), "utf8");
const anchorsIn = (page) =>
  Array.from(read(page).matchAll(/^#+ (.*)/gm), ([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

test.each(["README.md", "CHANGELOG.md", ...pages])("the links in %s lead somewhere", (page) => {
  const links = Array.from(read(page).matchAll(/\]\((?!https:)([^)]+)\)/g), ([, link]) => link);
  const dead = links.filter((link) => {
    const [file, anchor] = link.split("#");
    const target = file ? join(dirname(page), file) : page;
    return !existsSync(join(ROOT, target)) || (anchor && !anchorsIn(target).includes(anchor));
  });
  expect(dead).toEqual([]);
});

test("the README leads to every page", () => {
  expect(pages.filter((page) => !read("README.md").includes(`(${page}`))).toEqual([]);
});
