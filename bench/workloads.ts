import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { benchFile, run } from "./tools.ts";

const FRAME_POINTERS = "-g -fno-omit-frame-pointer";
const I386 = "-m32 -I/usr/include/x86_64-linux-gnu";

/** Each workload's compiler command, which ends with its source file. */
export const WORKLOADS = {
  "calc-gcc": `gcc -O2 ${FRAME_POINTERS} -pthread calc.c`,
  "calc-clang-O3": `clang -O3 ${FRAME_POINTERS} -pthread calc.c`,
  "calc-i386": `gcc -O2 ${I386} ${FRAME_POINTERS} -pthread calc.c`,
  "calc-stripped": "gcc -O2 -fno-omit-frame-pointer -fcf-protection -fno-pie -no-pie -s -pthread calc.c",
  "calc-no-fp": "gcc -O2 -g -fomit-frame-pointer -pthread calc.c",
  "orders-gcc": `g++ -O2 ${FRAME_POINTERS} -pthread orders.cpp`,
  "orders-clang": `clang++ -O2 ${FRAME_POINTERS} -pthread orders.cpp`,
  "orders-no-plt-O3": `g++ -O3 -fno-plt ${FRAME_POINTERS} -pthread orders.cpp`,
  "orders-i386": `g++ -O2 ${I386} ${FRAME_POINTERS} -pthread orders.cpp`,
  "index-rust": "rustc -O -g -C force-frame-pointers=yes index.rs",
  "nested-gcc": `gcc -O2 ${FRAME_POINTERS} nested.c`,
};

const trap = (name: string, flags = ""): string => `gcc -O2 ${flags} -pthread ../traps/${name}.c`;

/** Small programs that tempt a checker into a wrong `whole`, or a wrong join. Each source says how. */
export const TRAPS = {
  "pooled-worker": trap("pooled-worker"),
  "stored-worker": trap("stored-worker"),
  "returned-worker": trap("returned-worker"),
  "main-again": trap("main-again"),
  "own-start-thread": trap("own-start-thread", "-static"),
  "zeroed-counter": trap("zeroed-counter", FRAME_POINTERS),
  "jump-table": trap("jump-table", `${FRAME_POINTERS} -fno-pie -no-pie`),
  "late-pointer": trap("late-pointer", FRAME_POINTERS),
  "late-pointer-i386": trap("late-pointer", `${FRAME_POINTERS} ${I386}`),
  "handler-table": trap("handler-table", FRAME_POINTERS),
  "handler-far": trap("handler-far", FRAME_POINTERS),
  "dead-record": trap("dead-record", FRAME_POINTERS),
  "join-phases": trap("join-phases"),
};

export const PROGRAMS = { ...WORKLOADS, ...TRAPS };
export type Workload = keyof typeof PROGRAMS;
/** With those that are only timed. */
const ALL = { ...PROGRAMS, maze: `gcc -O1 ${FRAME_POINTERS} maze.c` };

/** Gives the program's path. An earlier build is kept, because the recordings beside it depend on its build id. */
export function buildWorkload(name: keyof typeof ALL, folder: string): string {
  const program = join(folder, "bin", name);
  if (existsSync(program)) return program;
  mkdirSync(join(folder, "bin"), { recursive: true });
  run([...ALL[name].split(/ +/), "-o", program], { cwd: benchFile("workloads") });
  return program;
}
