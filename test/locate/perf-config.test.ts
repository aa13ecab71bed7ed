import { describe, expect, test } from "vitest";
import { shellIn, USERS } from "../cures/shell.ts";
import { perfRefused, scratchFolder } from "../support/tools.ts";

const folder = scratchFolder();

describe.skipIf(perfRefused)("buildid.dir in ~/.perfconfig", () => {
  test.each(["rec -g", "stackproof record --no-bpf-event -g --"])("holds the binaries after %s", (record) => {
    const shell = shellIn(folder, USERS[0]);
    shell.run(
      `printf '%s\\n' '[report]' 'dir = /wrong' '[BuildID]' '# dir = /wrong' "  dir = \\"$PWD/my cache\\" ; here" > .perfconfig`,
    );
    shell.run(`gcc -O2 -o app $PROGRAMS/cures-work.c; ${record} ./app crowded; rm app; test ! -e .debug`);
    expect(shell.run("stackproof stacks --format folded")).toContain("leaf");
  });
});
