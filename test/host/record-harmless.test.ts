import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { shellIn, USERS } from "../cures/shell.ts";
import { buildDotnet, DOTNET, ERLANG, python } from "../runtimes/installed.ts";
import { perfRefused, scratchFolder } from "../support/tools.ts";

const folder = scratchFolder();
const RECORD = "stackproof record --no-bpf-event";
const BUILD = "gcc -O2 -o app $PROGRAMS/cures-work.c";

test.each([
  ["-o app -- ./app crowded", "app is part of the command"],
  ["-o link -- ./app crowded", "link is part of the command"],
  ["-o app -- sh -c './app crowded'", "app is a program"],
  ["-o input.txt -- ./app --from=input.txt", "input.txt is part of the command"],
  ["-o input -- ./app input.old", "input.old is part of the command"],
  ["-o results -- ./app crowded", "results is not a file"],
  ["-o /dev/null -- ./app crowded", "/dev/null is not a file"],
])("record %s is refused, and moves nothing", (args, message) => {
  const shell = shellIn(folder, USERS[0]);
  shell.run(`cp /bin/true app; ln -s app link; mkdir results; echo 1 | tee input input.txt input.old`);
  const before = shell.run("ls -li");
  expect(shell.attempt(`${RECORD} ${args}`)).toMatchObject({ status: 2, stderr: expect.stringContaining(message) });
  expect(shell.run("ls -li")).toBe(before);
});

describe.skipIf(perfRefused)("record", () => {
  test.skipIf(!USERS.includes("root"))("fails when the disk fills up", () => {
    const shell = shellIn(folder, "root");
    const script = `mount -t tmpfs -o size=8k none small; ${RECORD} -g -F 9999 -o small/out -- ./app crowded`;
    expect(shell.attempt(`${BUILD}; mkdir small; unshare -m sh -c '${script}'`)).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("the disk is full"),
    });
  });

  test("hands the command the descriptors that the shell opened, and no others", () => {
    const shell = shellIn(folder, USERS[0]);
    const command = `sh -c 'cat "$0" >&5; ls /proc/$$/fd > list; wc -l < list' <(echo substituted) 5>log`;
    const underPerf = shell.run(`perf record --no-bpf-event -- ${command}`);
    expect(shell.run(`${RECORD} --perf --stderr -- ${command}`)).toBe(underPerf);
    expect(shell.run(`${RECORD} --stderr -- ${command}`)).toBe(shell.run(command));
    expect(shell.run("cat log")).toBe("substituted\n");
  });

  test.each(USERS)("as %s follows the children that a server has already, unless told not to", async (user) => {
    const shell = shellIn(folder, user);
    shell.run(BUILD);
    onTestFinished(await shell.start("./app serve"));
    expect(shell.run(`${RECORD} -v -p $PID -- sleep 1`)).toContain("with 1 descendant");
    expect(shell.run("stackproof stacks --format folded")).toContain("main;serve;leaf");
    expect(shell.run(`${RECORD} --no-children -p $PID -- sleep 0.1`)).toContain("note[no-samples]");
  });
});

const JAVA = `class Main { public static void main(String[] words) throws Exception {
  System.out.println(new String(System.in.readAllBytes())); System.err.println("complaint"); } }`;
const PYTHON = `import sys; print(input()); print("complaint", file=sys.stderr)`;
const ERL = `io:put_chars(io:get_line("")), io:put_chars(standard_error, "complaint\\n"), halt().`;
const NODE = `process.stdin.pipe(process.stdout); console.error("complaint")`;

describe.skipIf(perfRefused)("under record --stderr, a program writes what it writes alone:", () => {
  test.for([
    ["node", `node -e '${NODE}'`],
    ["a Node script", "./tool.js", `printf '%s\\n' '#!/usr/bin/env node' '${NODE}' > tool.js; chmod +x tool.js`],
    ["java", "java -cp . Main", `echo '${JAVA}' > Main.java; javac Main.java`],
    ["java behind a launcher", "nice -n 1 java -cp . Main", `echo '${JAVA}' > Main.java; javac Main.java`],
    ["Python", python("3.12") && `${python("3.12")} -c '${PYTHON}'`],
    ["Erlang", ERLANG && `${ERLANG}/erl -noshell -eval '${ERL}'`],
    [".NET", DOTNET && `${DOTNET}/dotnet Echo.dll`, ({ folder }) => buildDotnet(folder, "Echo")],
  ])("%s", ([name, command, setup = ""], { skip }) => {
    if (!command) skip();
    const shell = shellIn(folder, USERS[0]);
    if (typeof setup === "function") setup(shell);
    else shell.run(setup);
    const files = () => readdirSync(shell.folder).filter((name) => ![".debug", ".cache", "perf.data"].includes(name));
    const alone = { ...shell.attempt(`echo input | ${command}`), files: files() };
    const { status, stdout, stderr } = shell.attempt(`echo input | ${RECORD} -v --stderr -- ${command}`);
    expect(alone.stdout).toContain("input");
    expect({ status, stdout, files: files() }).toEqual({ status: 0, stdout: alone.stdout, files: alone.files });
    // What lies between record's plan and its answer is the program's, apart from a remark on the rate.
    const parts = /^(perf record [^\n]*\n(?:#[^\n]*\n)+)(.*?)(?:It mostly waited|(?:about )?[\d.]+ m?s of c)/s;
    const [, plan, between] = parts.exec(stderr);
    expect(between.replace(/^warning: .* so the rate was lowered .*\n/gm, "")).toBe(alone.stderr);
    expect(/NODE_OPTIONS|PreserveFramePointer|PYTHONPERF|JPperf|PerfMapEnabled/.test(plan)).toBe(
      /Erlang|NET/.test(name),
    );
  });
});

const SERVER = `class Main { public static void main(String[] words) throws Exception {
  System.err.println("ready"); for (long n = 0; ; n += System.nanoTime() % 3) if (n < 0) System.out.println(n); } }`;
const LINKED = `#include <stdio.h>
int main(void) { fputs("ready", stderr); for (;;); }`;

describe.skipIf(perfRefused)("after record has attached, a process is alive and has printed nothing:", () => {
  const JVM = "$(dirname $(dirname $(realpath $(which java))))/lib/server";
  const LAST_THREAD = "-t $(ls /proc/$PID/task | sort -n | sed -n 2p)";
  test.for([
    ["a program that only links the JVM", "./linked", "-p $PID", false],
    [
      "a JVM that leaves SIGQUIT alone",
      "java -Xrs -XX:+DisableAttachMechanism -XX:-UsePerfData Main",
      "-p $PID",
      false,
    ],
    ["a JVM that refuses attachment", "java -XX:+DisableAttachMechanism Main", "-p $PID", false],
    ["the same, which does not say so", "java -XX:+DisableAttachMechanism -XX:-UsePerfData Main", "-p $PID", false],
    ["a JVM that listens from its start", "java -Xrs Main", "-p $PID", true],
    ["one thread of a JVM", "java Main", LAST_THREAD, true],
  ])("%s", async ([, command, target, writesMap]) => {
    const shell = shellIn(folder, USERS[0]);
    shell.run(
      command === "./linked"
        ? `echo '${LINKED}' | gcc -xc - -o linked -Wl,--no-as-needed -L${JVM} -Wl,-rpath,${JVM} -ljvm`
        : `echo '${SERVER}' > Main.java; javac Main.java`,
    );
    onTestFinished(await shell.start(`${command} 2>&1 >printed`));
    shell.run(`${RECORD} -g ${target} -- sleep 0.1`);
    expect(readFileSync(`/proc/${shell.env.PID}/status`, "utf8")).toMatch(/^State:\s+[RS]/m);
    expect(shell.run("cat printed")).toBe("");
    expect(shell.attempt("grep -q Interpreter /tmp/perf-$PID.map && rm /tmp/perf-$PID.map").status === 0).toBe(
      writesMap,
    );
  });
});

describe.skipIf(perfRefused)("record leaves out a setting that would do harm:", () => {
  test("an Erlang with no JIT", () => {
    const shell = shellIn(folder, USERS[0]);
    shell.run(`printf '%s\\n' '#!/bin/sh' 'case "$* $ERL_FLAGS" in *+J*) exit 1;; esac; echo ran' > erl; chmod +x erl`);
    const { stdout, stderr } = shell.attempt(`${RECORD} --stderr -- ./erl -noshell`);
    expect(stdout).toBe("ran\n");
    expect(stderr).toContain("this Erlang did not accept it");
  });

  test.skipIf(!USERS.includes("root")).each([
    ["node ../tool.js", true],
    ["../tool.js", false],
  ])("%s in a read-only folder", (command, isNamed) => {
    const shell = shellIn(folder, "root");
    const script = `(function spin() { for (const end = Date.now() + 200; Date.now() < end; ); })(); console.log("ran")`;
    shell.run(`printf '%s\\n' '#!/usr/bin/env node' '${script}' > tool.js; chmod +x tool.js; mkdir fixed`);
    const inside = `mount -t tmpfs -o ro none fixed; cd fixed; ${RECORD} --perf --stderr -o ../perf.data -- ${command}`;
    expect(shell.run(`unshare -m sh -c '${inside}'`)).toBe("ran\n");
    expect(shell.run("stackproof stacks --format folded").includes(";spin")).toBe(isNamed);
  });
});
