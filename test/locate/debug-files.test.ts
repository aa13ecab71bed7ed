import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { buildIdOf, COMPILE_SPIN, functionsOf, openNames, shell, strip } from "../support/names.ts";
import { scratchFolder } from "../support/tools.ts";

const NAMELESS = /^app\+0x[\da-f]+$/;
const root = scratchFolder();
let spinAt: number;
let folders = 0;

beforeAll(() => {
  shell(root, `${COMPILE_SPIN} -no-pie -o whole; ${COMPILE_SPIN} -no-pie -DNAME=other -o other`);
  spinAt = functionsOf(join(root, "whole")).find(({ name }) => name === "spin").address;
});

/** A new folder with a stripped `app` and its `app.debug`, after which `script` is run there. */
function arrange(script, prepare = "") {
  const folder = join(root, `case${folders++}`);
  mkdirSync(folder);
  shell(folder, `cp ../whole app; ${prepare}\n${strip("app")}; ${script}`);
  return folder;
}

function lookUp(folder, options = {}) {
  const { frames, locator, module, warnings } = openNames(join(folder, "app"), options);
  return { ...frames(spinAt).at(-1), ...locator.debugFile(module), warnings };
}

const NO_ID = "objcopy -R .note.gnu.build-id app";

describe.each([
  ["with a build id", ""],
  ["with only a CRC", NO_ID],
])("a debuglink %s", (_, prepare) => {
  test.each([".", ".debug", "symbols/deep/down"])("is followed to %s", (place) => {
    const folder = arrange(`mkdir -p ${place}; mv app.debug moved; mv moved ${place}/app.debug`, prepare);
    const found = lookUp(folder, { debugDirs: [join(folder, "symbols")] });
    expect(found).toMatchObject({ name: "spin", line: 12, path: join(folder, place, "app.debug") });
  });

  test("is refused when the file has changed since", () => {
    expect(lookUp(arrange("printf x >> app.debug", prepare)).attempts).toContainEqual(
      expect.objectContaining({ outcome: "mismatch", reason: expect.stringContaining("CRC") }),
    );
  });

  test("is refused when another build's file has its name", () => {
    const found = lookUp(arrange("objcopy --only-keep-debug ../other app.debug", prepare));
    expect(found.name).toMatch(NAMELESS);
    const reason = prepare
      ? /CRC is \w+, not the debuglink's/
      : `${buildIdOf(`${root}/other`)}, not ${buildIdOf(`${root}/whole`)}`;
    expect(found.attempts.find(({ outcome }) => outcome === "mismatch").reason).toMatch(reason);
  });
});

test("a debug file is found by build id under any name in --debug-dir", () => {
  const folder = arrange("mkdir -p s/a; mv app.debug s/a/anything; mkfifo s/pipe");
  expect(lookUp(folder, { debugDirs: [join(folder, "s")] })).toMatchObject({ name: "spin", line: 12 });
});

test("a FIFO is never opened", () => {
  const { attempts } = lookUp(arrange("rm app.debug; mkfifo app.debug"));
  expect(attempts).toContainEqual(expect.objectContaining({ outcome: "unreadable", reason: "not a regular file" }));
});

test("MiniDebugInfo gives names", () => {
  const mini = "objcopy -g app.debug mini; xz mini; rm app.debug; objcopy --add-section .gnu_debugdata=mini.xz app";
  expect(lookUp(arrange(mini))).toMatchObject({ name: "spin", path: expect.stringContaining(".gnu_debugdata") });
});
