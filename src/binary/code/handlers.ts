/** The functions that can start with no call: a signal handler, or the first function of a fiber. */

import { basename } from "node:path";
import type { Address } from "../../util/address.ts";
import { OpKind, throughSlot } from "../arch/arch.ts";
import type { Module } from "../module.ts";
import { ANYWHERE, type CallGraph, type Reach } from "./call-graph.ts";
import { referencesIn } from "./references.ts";
import type { Code, Routine } from "./routine.ts";
import { callsToNamed, holdsOrImports, isSharedLibc, isStatic, takenFunctions } from "./uses.ts";

/** These take a function that will start with the frame pointer of whatever code it interrupts or follows. */
const INSTALLERS = [
  ...["signal", "sigaction", "__sigaction", "sigset", "ssignal", "bsd_signal", "sysv_signal", "__sysv_signal"],
  "makecontext",
];
/** The C and C++ libraries offer nobody a handler. libc's own serve only cancellation and changes of user id. */
const LANGUAGE_LIBRARY =
  /^(ld|ld64|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|c\+\+|c\+\+abi))(\.so|-[\d.]+\.so)|^ld-(linux|musl)/;
const RUST_RUNTIME = /^_(ZN|R.*)3std(3sys|2rt)/;
/** A larger binary takes the addresses of too many functions to list, so it is not searched for them. */
const MOST_CODE_WITH_FEW_POINTERS = 1 << 20;

/**
 * A handler can reach its installer by any route, from any binary of the program. So if one of them installs handlers,
 * every function whose address any of them takes may be one. More than `limit` are not listed.
 */
export function possibleHandlers(graph: CallGraph, limit: number): Reach[] {
  const modules = graph.program.images.map(({ module }) => module).filter(isOwnFile);
  const found = modules.map((module) => graph.binaries.of(module).code);
  const codes: Code[] = [...new Set(found.flatMap((code) => (code && !isSharedLibc(code) ? [code] : [])))];
  const [program] = graph.codes();
  const hidesInstallers = program && isStatic(program) && !program.symbols.own();
  if (!hidesInstallers && !found.includes(undefined) && !codes.some(installsHandlers)) return [];
  if (!codes.every(isSmall)) return [ANYWHERE];
  const taken = [...new Set(codes.flatMap((code) => takenIn(code, graph, codes)))];
  return taken.length > limit ? [ANYWHERE] : taken.map((routine) => graph.reach(routine));
}

function isOwnFile({ kind, path }: Module): boolean {
  return kind === "file" && !LANGUAGE_LIBRARY.test(basename(path));
}

function isSmall(code: Code): boolean {
  return referencesIn(code).isComplete && (code.elf.section(".text")?.size ?? 0) < MOST_CODE_WITH_FEW_POINTERS;
}

function installsHandlers(code: Code): boolean {
  return INSTALLERS.some((name) => holdsOrImports(code, name)) && !onlyRustInstalls(code);
}

function installingRoutines(code: Code): Routine[] {
  return INSTALLERS.flatMap((name) => callsToNamed(code, name)).map(({ caller }) => caller);
}

/** Every Rust program has these calls, for a handler that only reports a stack overflow. */
function onlyRustInstalls(code: Code): boolean {
  if (code.functionsNamed("rust_eh_personality").length === 0 || !referencesIn(code).isComplete) return false;
  return installingRoutines(code).every(({ start }) => code.namesAt(start).some((name) => RUST_RUNTIME.test(name)));
}

function takenIn(code: Code, graph: CallGraph, ownCodes: Code[]): Routine[] {
  const through = (slot: Address): Reach => graph.targets(code, throughSlot(slot));
  const slots = referencesIn(code).takes.targets.filter((address) => code.got.contains(address));
  const named = [...slots.map(through), ...code.got.storedSymbols().map((name) => graph.definitionsOf(name))];
  // Start-up files take addresses in the C library, so those count only beside an installer: `signal(SIGINT, exit)`.
  const besideInstallers = installingRoutines(code)
    .flatMap(({ ops }) => ops.filter(({ kind, slot }) => kind === OpKind.TakeAddress && slot !== undefined))
    .map(({ slot }) => through(slot as Address));
  return [
    ...takenFunctions(code),
    ...named.flatMap(({ routines }) => [...routines]).filter((routine) => ownCodes.includes(routine.code)),
    ...besideInstallers.flatMap(({ routines }) => [...routines]),
  ];
}
