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

export type Workload = keyof typeof WORKLOADS;

/** Gives the program's path. An earlier build is kept, because the recordings beside it depend on its build id. */
export function buildWorkload(name: Workload, folder: string): string {
  const program = join(folder, "bin", name);
  if (existsSync(program)) return program;
  mkdirSync(join(folder, "bin"), { recursive: true });
  run([...WORKLOADS[name].split(" "), "-o", program], { cwd: benchFile("workloads") });
  return program;
}
