/**
 * A fault for each cause, whose cures follow.test.ts follows. Scripts run in bash, in a folder of their own.
 *
 * - `build` makes the program, and is run again after a cure that changes $CFLAGS. $PROGRAMS is test/programs.
 * - `record` makes perf.data. `rec` is `perf record` with what the user needs to be allowed to.
 * - `print` writes text from the recording, and that is what is checked.
 * - `server` is started first, and is $PID once it has said "ready".
 * - `cures` lists the kinds of cure that must be printed, and no others may be; see `kindOf` in follow.ts.
 * - `users` is both unless it is given. With `recorder: "root"`, the user only reads the recording.
 * - `replace` fills in a cure's placeholders.
 */
const FRAMES = "-fno-omit-frame-pointer";
const work = (flags) => `gcc -O2 -fno-stack-clash-protection ${flags} $CFLAGS -o app $PROGRAMS/cures-work.c`;
const FRAMED = work(FRAMES);
const ASSEMBLY = work("-g $PROGRAMS/cures-assembly.S");
const FAULTS = `gcc -O2 ${FRAMES} -fno-stack-clash-protection -o app $PROGRAMS/core-faults.c`;
const faults = (name) => `./app ${`${name} `.repeat(8)}`;
const DWARF = "--call-graph dwarf";
const NODE_LOOP = "function spin() { let x = 0; for (let i = 0; i < 1e8; i++) x = (x * 31 + i) | 0; } spin();";

export const CASES = [
  { cause: "no-frame-pointer", name: "C", build: work(""), record: "rec -g ./app crowded", cures: ["flags", "record"] },
  {
    cause: "no-frame-pointer",
    name: "C++",
    build: "g++ -O2 $CXXFLAGS -o app -x c++ $PROGRAMS/cures-work.c",
    record: "rec -g ./app crowded",
    cures: ["flags", "record"],
  },
  {
    cause: "no-frame-pointer",
    name: "after record, with its depth limit",
    build: work(""),
    record: "stackproof record -g -- ./app crowded",
    cures: ["flags", "record"],
  },
  {
    cause: "no-frame-pointer",
    name: "assembly",
    build: ASSEMBLY,
    record: "rec -g ./app with-rules",
    cures: ["record"],
  },
  {
    cause: "no-frame-pointer",
    name: "assembly without rules",
    build: ASSEMBLY,
    record: "rec -g ./app without-rules",
    cures: ["words"],
  },
  {
    cause: "no-frame-pointer",
    name: "recorded by root, with a buffer that the user may not map",
    build: ASSEMBLY,
    record: "rec -g -m 32M ./app with-rules",
    recorder: "root",
    users: ["user"],
    cures: ["record"],
  },
  { cause: "red-zone", build: ASSEMBLY, record: `rec ${DWARF} ./app red-zone`, cures: ["words"] },
  { cause: "skipped-caller", name: "a direct call", build: FRAMED, record: "rec -g ./app direct", cures: ["repair"] },
  {
    cause: "skipped-caller",
    name: "calls by pointer",
    build: FRAMED,
    record: "rec -g ./app by-pointer",
    cures: ["record"],
  },
  {
    cause: "skipped-caller",
    name: "Go",
    build: "GOCACHE=$PWD/cache go build -o app $PROGRAMS/cures-work.go",
    record: "rec -g ./app",
    cures: ["record"],
  },
  { cause: "signal-gap", build: FRAMED, record: "rec -g ./app signal", cures: ["record"] },
  { cause: "zero-frames", build: FAULTS, record: `rec -g ${faults("zeros")}`, cures: ["repair"] },
  { cause: "junk-frames", build: FAULTS, record: `rec -g ${faults("junk")}`, cures: ["repair"] },
  { cause: "cycle", build: FAULTS, record: `rec -g ${faults("cycle")}`, cures: ["repair"] },
  { cause: "impossible-call", build: FAULTS, record: `rec -g ${faults("impossible")}`, cures: ["explain", "repair"] },
  {
    cause: "syscall-clobber",
    build: work(`${FRAMES} -m32`),
    record: "rec -g ./app maps",
    users: ["root"],
    cures: ["record"],
  },
  {
    cause: "max-stack",
    name: "the event's limit",
    build: FRAMED,
    record: "rec -g -e cpu-clock/max-stack=8/ ./app shallow",
    cures: ["record"],
  },
  {
    cause: "max-stack",
    name: "the kernel's limit",
    build: FRAMED,
    record: "rec -g ./app deep",
    cures: ["system", "record"],
  },
  { cause: "short-dump", name: "20 KB", build: work(""), record: `rec ${DWARF} ./app bulky`, cures: ["record"] },
  { cause: "short-dump", name: "100 KB", build: FRAMED, record: `rec ${DWARF},65528 ./app huge`, cures: ["record"] },
  {
    cause: "short-dump",
    name: "100 KB without frame pointers",
    build: work(""),
    record: `rec ${DWARF},65528 ./app huge`,
    cures: ["rebuild"],
  },
  { cause: "unread-stack", build: FRAMED, record: `rec ${DWARF} ./app untouched`, cures: ["record"] },
  {
    cause: "no-unwind-info",
    name: "C",
    build: work("-fno-asynchronous-unwind-tables"),
    record: `rec ${DWARF} ./app crowded`,
    cures: ["flags"],
  },
  {
    cause: "no-unwind-info",
    name: "assembly",
    build: ASSEMBLY,
    record: `rec ${DWARF} ./app without-rules`,
    cures: ["words"],
  },
  { cause: "bad-unwind-info", build: FAULTS, record: `rec ${DWARF} ${faults("misruled")}`, cures: ["explain"] },
  {
    cause: "missing-binary",
    build: FRAMED,
    record: 'rec -N -g ./app crowded; mkdir -p "copy$PWD"; mv app "copy$PWD"',
    replace: { ROOT: "copy" },
    cures: ["check"],
  },
  {
    cause: "missing-binary",
    name: "deleted by the command",
    build: FRAMED,
    record: `rec -g sh -c 'cp app tool; ./tool crowded; ./tool crowded; rm tool'; mkdir -p "copy$PWD"; cp app "copy$PWD/tool"`,
    replace: { ROOT: "copy" },
    cures: ["check", "record"],
  },
  {
    cause: "wrong-binary",
    build: FRAMED,
    record: `rec -N -g ./app crowded; mkdir -p "copy$PWD"; mv app "copy$PWD"; ${work(`${FRAMES} -O1`)}`,
    replace: { ROOT: "copy" },
    cures: ["record", "check"],
  },
  { cause: "jit-unmapped", name: "Node", record: `rec -g node -e '${NODE_LOOP}'`, cures: ["record"] },
  {
    cause: "jit-unmapped",
    name: "Node, started by a script",
    build: `echo '${NODE_LOOP}' > spin.js; echo 'node spin.js' > start.sh`,
    record: "rec -g sh start.sh",
    cures: ["record"],
  },
  {
    cause: "jit-unmapped",
    name: "Node in a container that has ended",
    build: `echo "mount -t tmpfs none /tmp; cd /tmp; $(realpath "$(command -v node)") -e '${NODE_LOOP}'" > start.sh`,
    record: 'rec -g unshare -mpf --mount-proc sh -c "$(cat start.sh)"',
    users: ["root"],
    cures: ["record"],
  },
  {
    cause: "jit-overlap",
    record: "rec -g node --expose-gc --perf-basic-prof --interpreted-frames-native-stack $PROGRAMS/runtimes/turns.js",
    cures: ["record"],
  },
  {
    cause: "interpreter-frames",
    name: "Node",
    record: "rec -g node --no-opt --no-sparkplug --perf-basic-prof $PROGRAMS/runtimes/shop.js 300",
    cures: ["record"],
  },
  {
    cause: "no-callchains",
    name: "with frame pointers",
    build: FRAMED,
    record: "rec_plain ./app crowded",
    cures: ["record"],
  },
  {
    cause: "no-callchains",
    name: "without them",
    build: work(""),
    record: "rec_plain ./app crowded",
    cures: ["record"],
  },
  {
    cause: "no-callchains",
    name: "a depth limit that switches the copy off",
    build: work(""),
    record: `rec -e cpu-clock/max-stack=127/ ${DWARF} ./app crowded`,
    cures: ["record"],
  },
  {
    cause: "no-mapping",
    build: FRAMED,
    server: "./app serve",
    record: 'rec -g --synth=no -p "$(pgrep -P $PID)" -- sleep 1',
    replace: { PID: '"$(pgrep -P $PID)"' },
    cures: ["record"],
  },
  {
    cause: "lost-samples",
    build: FRAMED,
    // The command holds perf up, as a busy machine would.
    record: `rec ${DWARF} -F 1999 sh -c 'kill -STOP $PPID; ./app crowded; kill -CONT $PPID; ./app shallow'`,
    cures: ["record"],
  },
  {
    cause: "no-symbols",
    build: FRAMED,
    record: "mkdir symbols; cp app symbols; strip app; rec -g ./app crowded",
    replace: { FOLDER: "symbols" },
    cures: ["check", "rebuild"],
  },
  {
    cause: "no-symbols",
    name: "a program whose time is in libc",
    build: FRAMED,
    record: `mkdir symbols; cp app symbols; strip app; rec ${DWARF} ./app copies`,
    replace: { FOLDER: "symbols" },
    cures: ["check", "rebuild"],
  },
  {
    cause: "no-kernel-symbols",
    name: "read without privilege",
    build: FRAMED,
    record: "rec -N -g ./app reads",
    recorder: "root",
    users: ["user"],
    cures: ["check"],
  },
  {
    cause: "no-kernel-symbols",
    name: "perf was killed",
    build: FRAMED,
    record: "rec -g -m 1 sh -c './app reads; ./app reads; kill -KILL $PPID' || true",
    recorder: "root",
    cures: ["check"],
  },
  { cause: "kernel-not-sampled", build: FRAMED, record: `rec -e cpu-clock:u ${DWARF} ./app reads`, cures: ["record"] },
  {
    cause: "no-samples",
    name: "an idle parent",
    build: FRAMED,
    server: "./app serve",
    record: "rec -g -p $PID -- sleep 1",
    cures: ["record"],
  },
  {
    cause: "no-kernel-symbols",
    name: "text printed without privilege",
    build: FRAMED,
    record: `rec -N ${DWARF} ./app reads; chmod a+r perf.data`,
    recorder: "root",
    print: "perf script --force",
    users: ["user"],
    cures: ["print"],
  },
  {
    cause: "text-only",
    build: FRAMED,
    record: "rec -g ./app crowded",
    print: "perf report --stdio --no-children",
    cures: ["check", "print"],
  },
  {
    cause: "empty-callchains",
    build: work(`${FRAMES} -m32`),
    record: `rec -e cpu-clock:u ${DWARF} ./app crowded`,
    print: "perf script",
    cures: ["check", "record"],
  },
];

/** Why the other causes have no case. docs/causes.md gives these reasons too. */
export const NOT_FOLLOWED = {
  "precise-skew": "It takes hardware counters.",
  "kernel-gap": "It takes a kernel that walks frame pointers. The tests of kernel frames check its repair.",
  "kernel-false-frame": "It has no cure.",
  "kernel-stopped": "It has no cure.",
  joined: "It has no cure of its own: those of short-dump and unread-stack are followed.",
  "entering-handler": "It has no cure.",
  "writable-code": "It has no cure.",
  "alike-callers": "It has no cure. test/runtimes/kinds.test.ts checks what it says of the totals.",
  "unread-frames": "It takes a race with the program, which a test cannot bring about at will.",
  "in-exec": "It needs no cure.",
  "unsupported-architecture": "It has no cure.",
  "unwind-stopped": "Checking the perf.data only names the true cause, which has cures of its own.",
  "repeated-inline": "Its cure is an export, which the tests of text check.",
  "repeated-address": "It takes text from a perf that repeats addresses.",
  "bad-symbol-offset": "It takes text from an old perf.",
};
