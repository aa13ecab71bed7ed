import { spawnSync } from "node:child_process";
import { chmodSync, cpSync, mkdirSync, readdirSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { librariesOf } from "../../src/binary/locate/libraries.ts";
import { checkHost } from "../../src/live/doctor/checks.ts";
import { kernelSetting } from "../../src/util/proc.ts";
import { shellIn } from "../cures/shell.ts";
import {
  AS_ORDINARY_USER,
  bareEnvironment,
  CLI,
  perfRefused,
  ROOT,
  run,
  scratchFolder,
  stackproof,
} from "../support/tools.ts";
import { compile, isRoot, MACHINE, stackproofUnder } from "./support.ts";

const folder = scratchFolder();
const usualParanoia = !perfRefused && kernelSetting("perf_event_paranoid") === 2;
const causesOf = (checks) =>
  Object.fromEntries(checks.filter(({ cause }) => cause).map(({ id, cause }) => [id, cause]));

function summary({ status, stdout, stderr }) {
  expect(stdout, stderr).not.toBe("");
  const report = JSON.parse(stdout);
  return { status, ...report, causes: causesOf(report.checks) };
}
const doctor = (wrapper, env) => summary(stackproofUnder(folder, wrapper, ["doctor", "--json"], env));

/** The command as installed with `--omit=optional`. */
function doctorWithoutKoffi(wrapper) {
  const [command, ...args] = [...wrapper, process.execPath, join(folder, "lean/cli.cjs"), "doctor", "--json"];
  return summary(spawnSync(command, args, { env: bareEnvironment(folder), encoding: "utf8" }));
}

beforeAll(() => {
  chmodSync(folder, 0o755);
  compile(folder, "deny", "host-deny.c", ["gcc"]);
  mkdirSync(join(folder, "lean/node_modules"), { recursive: true });
  cpSync(dirname(CLI), join(folder, "lean"), { recursive: true });
  for (const name of readdirSync(join(ROOT, "node_modules")).filter((name) => name !== "koffi")) {
    symlinkSync(join(ROOT, "node_modules", name), join(folder, "lean/node_modules", name));
  }
});

describe.each([
  ["system call", doctor],
  ["perf", doctorWithoutKoffi],
])("asking by %s", (testedVia, ask) => {
  test.skipIf(perfRefused)("finds that recording works", () => {
    expect(ask([])).toMatchObject({ status: 0, canRecord: true, testedVia });
  });

  test.each(["1", "38", "kill"])("names a seccomp filter that answers %s", (answer) => {
    expect(ask([join(folder, "deny"), answer])).toMatchObject({
      status: 1,
      canRecord: false,
      causes: { "user-sampling": "seccomp" },
    });
  });

  test.skipIf(!usualParanoia)("blames perf_event_paranoid for an ordinary user, even under a harmless filter", () => {
    const report = ask([...AS_ORDINARY_USER, join(folder, "deny"), "none"]);
    expect(report).toMatchObject({
      status: 0,
      causes: { "kernel-sampling": "perf-event-paranoid", "kernel-symbols": "hidden-kernel-symbols" },
    });
    expect(report.causes.tracefs).toMatch(/^tracefs-/);
  });

  test.skipIf(!usualParanoia)("says whether an ordinary user's -g works, and how to make it", () => {
    const works = (options) => {
      const [command, ...args] = [...AS_ORDINARY_USER, "perf", "record", ...options, "-m", "1", "-o", "-", "true"];
      return spawnSync(command, args, { env: bareEnvironment(folder) }).status === 0;
    };
    const { status, cures } = ask(AS_ORDINARY_USER).checks.find(({ id }) => id === "call-stacks");
    expect(status).toBe(works(["-g"]) ? "ok" : "warning");
    for (const { command } of cures) expect(works(command.split(" ").slice(2, -1))).toBe(true);
  });

  test.skipIf(!usualParanoia || spawnSync("unshare", ["-Ur", "true"]).status !== 0)(
    "sees through root in a user namespace",
    () => {
      expect(ask(["unshare", "-Ur"]).causes["kernel-sampling"]).toBe("user-namespace");
    },
  );

  test.skipIf(!usualParanoia || !isRoot)("finds that root lacks CAP_PERFMON", () => {
    expect(ask(["setpriv", "--bounding-set=-perfmon,-sys_admin"]).causes["kernel-sampling"]).toBe(
      "missing-cap-perfmon",
    );
  });
});

test("says which setting not to change under seccomp", () => {
  const { stdout, status } = stackproofUnder(folder, ["./deny", "1"], ["doctor"], { KUBERNETES_SERVICE_HOST: "set" });
  expect(status).toBe(1);
  expect(stdout).toMatch(/error\[seccomp\]: .*changing perf_event_paranoid will not help\n.*\n +securityContext: /);
});

test.skipIf(!usualParanoia)("finds a low locked-memory limit", () => {
  expect(doctor([...AS_ORDINARY_USER, "prlimit", "--memlock=65536"]).causes["locked-memory"]).toBe("locked-memory");
});

test.skipIf(perfRefused || !isRoot)("uses another kernel's perf where Ubuntu's script finds none for this one", () => {
  const shell = shellIn(folder, "root");
  shell.run(`mkdir -p bin lib/linux-tools/6.8.0-{9,31}-generic; ln -s $(which perf) lib/linux-tools/6.8.0-31-generic
    printf '%s\\n' '#!/bin/sh' 'echo "WARNING: perf not found for kernel" >&2; exit 2' > bin/perf; chmod +x bin/perf
    cp bin/perf lib/linux-tools/6.8.0-9-generic`);
  const asUbuntu = "mount -t overlay overlay -o lowerdir=$PWD/lib:/usr/lib /usr/lib; PATH=$PWD/bin:$PATH";
  const { stdout } = shell.attempt(`unshare -m sh -ec '${asUbuntu}; stackproof doctor --json'`);
  expect(causesOf(JSON.parse(stdout).checks).perf).toBeUndefined();
  shell.run(`unshare -m sh -ec '${asUbuntu}; stackproof record --perf --no-bpf-event -- true'; test -s perf.data`);
});

test("finds perf missing, or built without unwinding", () => {
  expect(doctor([], { PATH: "/nonexistent" })).toMatchObject({
    status: perfRefused ? 1 : 0,
    causes: { perf: "perf-missing" },
  });
  mkdirSync(join(folder, "bin"));
  writeFileSync(
    join(folder, "bin/perf"),
    "#!/bin/sh\necho 'perf version 6.8.1\n libunwind: [ OFF ]\n libdw-dwarf-unwind: [ OFF ]'",
    { mode: 0o755 },
  );
  expect(doctor([], { PATH: join(folder, "bin") }).causes.perf).toBe("perf-without-unwinding");
});

describe("settings that tests may not change", () => {
  const refused = (outcome, nullAttribute = "EFAULT") => ({
    via: "system call",
    nullAttribute,
    user: outcome,
    kernel: outcome,
    hardware: outcome,
  });
  const failure = (facts) =>
    checkHost({ ...MACHINE, root: false, perfmon: false, ...facts }).find(({ cause }) => cause);

  test.each([
    [
      { paranoid: 3, access: refused("EACCES", "EACCES"), seccompFilter: true },
      "perf-event-paranoid",
      "kernel.perf_event_paranoid=2",
    ],
    [{ paranoid: 4, access: refused("EACCES"), userNamespace: true }, "user-namespace", "kernel.perf_event_paranoid=2"],
    [{ paranoid: 1, access: refused("EACCES") }, "security-module", "ausearch"],
    [{ paranoid: undefined, access: refused("ENOSYS", "ENOSYS") }, "no-perf-events", "CONFIG_PERF_EVENTS"],
    [{ maxStack: 32 }, "max-stack", "kernel.perf_event_max_stack=127"],
    [{ kernelSymbols: false, kptrRestrict: 2 }, "hidden-kernel-symbols", "kernel.kptr_restrict=1"],
  ])("%j", (facts, cause, cure) => {
    expect(failure(facts).cause).toBe(cause);
    expect(JSON.stringify(failure(facts).cures[0])).toContain(cure);
  });

  test.each([
    ["host", "6.1.0", "setcap cap_perfmon+ep"],
    ["docker", "6.1.0", "docker run --cap-add PERFMON"],
    ["docker", "5.4.0-1-generic", "docker run --cap-add SYS_ADMIN"],
    ["podman", "6.1.0", "podman run --cap-add PERFMON"],
    ["kubernetes", "6.1.0", 'add: ["PERFMON"]'],
  ])("the least cure on %s with Linux %s", (platform, kernelRelease, cure) => {
    expect(
      failure({ platform, kernelRelease, access: { ...MACHINE.access, kernel: "EACCES" } }).cures[0].command,
    ).toContain(cure);
  });
});

describe("binaries", () => {
  const report = (name) => JSON.parse(stackproof(folder, ["doctor", "--json", name]).stdout).binaries[0];
  const byLdd = (path) =>
    [...run("ldd", [path], { env: bareEnvironment(folder) }).matchAll(/(\/\S+) \(0x/g)]
      .map((match) => realpathSync(match[1]))
      .sort();
  const gcc = (...args) => run("gcc", args, { cwd: folder });

  test("finds the libraries that ldd finds", () => {
    mkdirSync(join(folder, "own"));
    writeFileSync(join(folder, "empty.c"), "int nothing;");
    const linked = ["-Wl,--no-as-needed,-rpath-link,own", "-Lown"];
    gcc("-shared", "empty.c", "-o", "own/libinner.so");
    gcc("-shared", "empty.c", ...linked, "-linner", "-o", "own/libouter.so");
    const program = (name, ...flags) => compile(folder, name, "host-frames.c", ["gcc", ...flags]);
    const withPath = (name, tags) =>
      program(
        name,
        `-Wl,--no-as-needed,-rpath-link,${folder}/own,${tags},-rpath,$ORIGIN/own`,
        `-L${folder}/own`,
        "-louter",
      );
    const paths = [
      withPath("rpath", "--disable-new-dtags"),
      program("narrow", "-m32", "-I/usr/include/x86_64-linux-gnu"),
      "/usr/bin/perf",
      process.execPath,
    ];
    for (const path of paths) expect(librariesOf(path).found.sort()).toEqual(byLdd(path));
    // Unlike RPATH, RUNPATH does not reach a library's own libraries.
    expect(librariesOf(withPath("runpath", "--enable-new-dtags")).missing).toEqual(["libinner.so"]);
  });

  test("shows frame pointers, unwind tables and debug files, and picks a mode", () => {
    const plain = report(compile(folder, "plain", "host-frames.c", ["gcc", "-O2", "-s", "-DFRAME=20000"]));
    expect(plain).toMatchObject({ unwindTables: true, debugInfo: "exports", mode: "dwarf", callGraph: "dwarf,57344" });
    expect(plain.framePointerShare).toBeLessThan(0.2);
    expect(plain.libraries[0]).toMatchObject({
      path: expect.stringContaining("libc.so.6"),
      debugInfo: "dwarf",
      debugFile: expect.stringContaining("/usr/lib/debug/"),
    });
    const framed = report(compile(folder, "framed", "host-orders.c", ["gcc", "-O0", "-g", "-pthread"]));
    expect(framed).toMatchObject({ debugInfo: "dwarf", debugFile: join(folder, "framed") });
    expect(framed.framePointerShare).toBeGreaterThan(0.8);
    const tableless = report(
      compile(folder, "tableless", "host-orders.c", ["gcc", "-O0", "-fno-asynchronous-unwind-tables", "-pthread"]),
    );
    expect(tableless).toMatchObject({ unwindTables: false, debugInfo: "symbols", mode: "fp" });
  });

  test("looks through a script to its interpreter", () => {
    writeFileSync(join(folder, "script"), "#!/usr/bin/env -S bash -e\nexit 1\n", { mode: 0o755 });
    expect(report("script").path).toBe(realpathSync("/bin/bash"));
  });

  test.each([
    ["absent", "no such file"],
    ["/dev/null", "not a regular file"],
    ["/etc/passwd", "not an ELF file"],
  ])("refuses %s", (name, message) => {
    expect(stackproof(folder, ["doctor", name])).toMatchObject({ status: 2, stderr: expect.stringContaining(message) });
  });
});
